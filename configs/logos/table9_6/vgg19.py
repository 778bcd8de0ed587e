_base_ = "../logo-detector_r50_logos.py"

model = dict(classifier=dict(type="TimmLogoClassifier", name="vgg19_bn"))
