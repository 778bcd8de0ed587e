# Step 3 of the default model. Among some eighty objects an image, the few large ones hardly count,
# and their boxes stay rough. Here they count more.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    soam_head=dict(large_weight=5, assigner=dict(topk=8), loss_bbox=dict(loss_weight=4.0)),
    window_head=dict(sampler=dict(large_weight=3)),
)
load_from = _base_.work_dirs + "/sampfx-tiny_coarse_coco-subset/iter_11000.pth"

steps = 3000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=1.1e-3))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=60),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=400, end=steps),
]
randomness = dict(seed=2)
