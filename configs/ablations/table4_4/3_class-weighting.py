# The thesis counts 138 negatives for each positive on COCO.
_base_ = "../_base_/coarse.py"

model = dict(soam_head=dict(sampler=dict(negatives_per_positive=None, positive_weight=138)))
published = {"AR@100": 0.279}
