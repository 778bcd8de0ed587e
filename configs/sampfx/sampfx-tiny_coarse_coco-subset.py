# Step 2 of the default model: the first-stage model goes on, with the objects that it has shown to
# the teacher.
_base_ = "./sampfx-tiny_scout_coco-subset.py"

load_from = _base_.work_dirs + "/sampfx-tiny_scout_coco-subset/iter_2400.pth"
train_dataloader = dict(dataset=dict(model_labels=_base_.work_dirs + "/model_labels.json"))

steps = 11000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=2.2e-3, weight_decay=0.1))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=100),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=2000, end=steps),
]
randomness = dict(seed=1)
