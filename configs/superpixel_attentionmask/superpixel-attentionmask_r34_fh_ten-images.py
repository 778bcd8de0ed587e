# A check of geometry and targets: the papers' architecture learns ten photographs, and is tested
# on the same ten. It must reach a mask AR@100 of 0.5. The frozen backbone lets it run on a CPU.
_base_ = "./superpixel-attentionmask_r34_fh_15e_coco-subset.py"

model = dict(
    mixed_precision=True,
    backbone=dict(
        _delete_=True,
        type="FrozenBackbone",
        backbone=dict(levels=_base_.model.levels, **_base_.model.backbone),
        cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}",
    ),
)

load, resize, pack = _base_.test_pipeline
ten = dict(ann_file="annotations/train.json", data_prefix=dict(img="train"), split=None, indices=10)
train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    batch_sampler=None,
    dataset=dict(**ten, filter_cfg=None, pipeline=[load, dict(type="LoadObjects"), resize, pack]),
)
val_dataloader = dict(num_workers=0, dataset=ten)
test_dataloader = dict(num_workers=0, dataset=ten)

steps = 400
train_cfg = dict(_delete_=True, type="ResumableIterLoop", max_iters=steps, val_interval=steps)
optim_wrapper = dict(_delete_=True, optimizer=dict(type="AdamW", lr=5e-4, fused=True))
auto_scale_lr = dict(enable=False)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, begin=200, end=steps),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=200), split_check=dict(enable=False))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
