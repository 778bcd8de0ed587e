# The coarse masks of attentionmask-r34: the papers' architecture with narrow heads on a frozen
# ResNet-34. It also learns from the model-labelled objects of the default model's teacher.
_base_ = [
    "../_base_/models/attentionmask_r34.py",
    "../_base_/datasets/lvis_subset.py",
    "../_base_/default_runtime.py",
]

fit = (3, 8)
model = dict(
    mixed_precision=True,
    backbone=dict(
        _delete_=True,
        type="FrozenBackbone",
        backbone=dict(levels=_base_.model.levels, **_base_.model.backbone),
        cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}",
    ),
    neck=dict(channels=64, adapter_blocks=3),
    soam_head=dict(hidden=[32], assigner=dict(fit=fit), loss_cls=dict(loss_weight=0.12)),
    window_head=dict(
        channels=32,
        objectness_widths=(256, 256),
        mask_width=384,
        mask_relu=True,
        standardise=False,
        dropout=0.1,
        loss_size=40,
        objectness_positives=128,
        learns_quality=True,
        min_masks=1000,
        assigner=dict(fit=fit),
        sampler=dict(positives=128, near_misses=160, background=32, balance=0.8),
        loss_cls=dict(loss_weight=2.0),
        loss_foreground=dict(loss_weight=0.5),
        loss_mask=dict(loss_weight=6.0),
        # The papers' wide first mask layer suits SGD alone.
        init_cfg=dict(type="Xavier", layer="Linear"),
    ),
    test_cfg=dict(windows=2000, mask_threshold=0.35, nms=dict(sigma=0.5)),
)

# Two views of each photograph, so that the backbone runs twice for it, however long the training.
load = _base_.test_pipeline[0]
large = dict(type="Resize", scale=(896, 896), keep_ratio=True)
small = [dict(type="Resize", scale=(576, 576), keep_ratio=True), dict(type="RandomFlip", prob=1.0)]
views = dict(type="RandomChoice", transforms=[[large], small])
train_pipeline = [load, dict(type="LoadObjects"), views, dict(type="PackDetInputs")]
work_dirs = "{{$SAMPFX_WORK_DIRS:work_dirs}}"
train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    batch_sampler=None,
    dataset=dict(
        pipeline=train_pipeline,
        fit_to_boxes=True,
        model_labels=work_dirs + "/labels/model_labels.json",
        model_label_weight=0.5,
    ),
)
test_pipeline = [load, large, _base_.test_pipeline[2]]
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline, fit_to_boxes=True))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

steps = 10000
train_cfg = dict(type="ResumableIterLoop", max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=3e-3, weight_decay=0.1),
    clip_grad=dict(max_norm=5),
    accumulative_counts=4,
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=100),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=2000, end=steps),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
