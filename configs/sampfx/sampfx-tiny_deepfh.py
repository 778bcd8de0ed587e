_base_ = "./sampfx-tiny_fh.py"

model = dict(superpixels=dict(method="deepfh"))
