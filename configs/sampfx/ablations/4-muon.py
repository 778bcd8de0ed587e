# The first-stage model on a quarter of its schedule, and on the human labels alone. Each lower
# number takes one more improvement away.
_base_ = "../sampfx-tiny_scout_coco-subset.py"

train_dataloader = dict(dataset=dict(model_labels=None, model_outlines=None))

steps = 600
train_cfg = dict(max_iters=steps, val_interval=steps)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=40),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, begin=160, end=steps),
]
