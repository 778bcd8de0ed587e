_base_ = "../logo-detector_r50_logos.py"

model = dict(classifier=dict(type="TimmLogoClassifier", name="inception_v3", size=75))
