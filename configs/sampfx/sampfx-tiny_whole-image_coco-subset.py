# Step 2 of the default model: the whole-image head. It needs nothing of step 1, so both can run at
# the same time.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    whole_head=dict(type="WholeImageHead", in_channels=_base_.model.neck.in_channels),
    whole_head_only=True,
)
val_dataloader = val_evaluator = val_cfg = None

steps = 20000
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3, weight_decay=0.15), accumulative_counts=4)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=200),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=5000, end=steps),
]
