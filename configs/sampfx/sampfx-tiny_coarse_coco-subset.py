# The default model's pyramid, SOAM and window head alone, trained on one core.
_base_ = [
    "../_base_/models/sampfx.py",
    "../_base_/datasets/taught_photographs.py",
    "../_base_/default_runtime.py",
]

train_dataloader = dict(dataset=dict(_base_.everything, _delete_=True))

steps = 19500
train_cfg = dict(type="ResumableIterLoop", max_iters=steps, val_interval=steps)
# On a CPU, images in turn cost less than a batch that is padded to one size.
optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=2.5e-3, weight_decay=0.1),
    clip_grad=dict(max_norm=5),
    accumulative_counts=3,
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=150),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=6000, end=steps),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1500))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
