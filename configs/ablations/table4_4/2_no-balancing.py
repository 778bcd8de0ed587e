_base_ = "../_base_/coarse.py"

model = dict(soam_head=dict(sampler=dict(negatives_per_positive=None)))
published = {"AR@100": 0.186}
