# The real-time model as one core trains it: from the default model's heads, on cached features.
_base_ = "./sampfx-fast.py"

load_from = "{{$SAMPFX_WORK_DIRS:work_dirs}}" + "/sampfx-tiny.safetensors"
model = dict(backbone=dict(cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}"))

whole_views = [_base_.small, dict(type="RandomFlip", prob=0.5)]
other_view = [
    dict(_base_.other_view[0], scales=[(side, side) for side in (320, 384, 448, 640, 768, 1024)]),
    dict(_base_.other_view[1], crop_size=(384, 384)),
    *_base_.other_view[2:],
]
other_views = [dict(type="Repeatable", transforms=other_view, outcomes=2)]
train_pipeline = [
    *_base_.loading_steps,
    dict(type="RandomChoice", transforms=[whole_views, other_views], prob=[0.75, 0.25]),
    _base_.packing_step,
]
photographs = dict(_base_.photographs, pipeline=train_pipeline)
labelled = dict(_base_.labelled, pipeline=train_pipeline)
sources = [photographs, labelled, labelled, photographs, labelled, labelled, _base_.scenes]
train_dataloader = dict(
    _delete_=True,
    batch_size=1,
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(type="ConcatDataset", datasets=sources),
)

steps = 14400
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3), accumulative_counts=6)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=150),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.005, begin=7200, end=steps),
]
default_hooks = dict(checkpoint=dict(interval=1200))
