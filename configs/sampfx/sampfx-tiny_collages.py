# Another training of the default model: all heads at once, from nothing, on one GPU.
_base_ = "./sampfx-tiny.py"

model = dict(
    backbone=dict(cache_dir=None),
    whole_head=dict(samples=64),
    window_head=dict(sampler=dict(positives=72, best=24, others=12, prompts=4, alternatives=6)),
    train_cfg=dict(windows=300),
)
train_dataloader = _base_.collage_loader

steps = 6000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=4e-3), accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=80),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.005, begin=900, end=steps),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
default_hooks = dict(checkpoint=dict(interval=500))
