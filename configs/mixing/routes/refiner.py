_base_ = "./longer.py"

model = dict(type="RefinedDetector", detector="MaskRCNN")
