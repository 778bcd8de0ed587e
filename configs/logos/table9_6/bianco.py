# The layers of Bianco et al. 2017, with our batch norm and max pooling.
_base_ = "../logo-detector_r50_logos.py"

model = dict(classifier=dict(widths=(32, 32, 64), kernel_size=5, hidden=(64,)))
