# Step 1 of the default model: a short training of a first-stage model, whose boxes show the teacher
# where to look for small objects.
_base_ = ["../_base_/datasets/coco_subset.py", "../_base_/default_runtime.py"]

model = dict(
    type="AttentionMask",
    levels=[8, 16, 32, 64, 128],
    mixed_precision=True,
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        type="FrozenBackbone",
        backbone=dict(
            type="SAM2Encoder",
            repo="facebook/sam2.1-hiera-tiny",
            revision="de431c4043854a71d8101e17995dfe596bf101a5",
        ),
        cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}",
    ),
    neck=dict(type="LightPyramid", in_channels=[32, 64, 256, 256]),
    soam_head=dict(type="AdaptiveSOAMHead", assigner=dict(type="AlignedCellAssigner", fit=(2, 18))),
    window_head=dict(
        type="DynamicWindowHead",
        kinds=True,
        assigner=dict(type="IoUWindowAssigner", tie=0.1),
        sampler=dict(type="ObjectBalancedSampler", positives=44, prompts=6, alternatives=6),
    ),
    train_cfg=dict(windows=200, model_labelled_class=1, model_label_worth=(1, 0.8, 0.6, 0.4, 0.2)),
    test_cfg=dict(windows=1200, max_per_img=1000, nms=dict(sigma=0.5)),
)

# Two views of each photograph, so that the encoder runs twice for it, however long the training.
large = dict(type="Resize", scale=(896, 896), keep_ratio=True)
small = dict(type="Resize", scale=(512, 512), keep_ratio=True)
views = [[large], [small, dict(type="RandomFlip", prob=1.0)]]
train_pipeline = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="LoadObjects"),
    dict(type="RandomChoice", transforms=views, prob=[0.6, 0.4]),
    dict(type="PackDetInputs"),
]
test_pipeline = [_base_.test_pipeline[0], large, _base_.test_pipeline[2]]

work_dirs = "{{$SAMPFX_WORK_DIRS:work_dirs}}"
train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    batch_sampler=None,
    dataset=dict(
        pipeline=train_pipeline,
        fit_to_boxes=True,
        model_outlines=work_dirs + "/grid_labels/outlines.json",
        model_labels=work_dirs + "/first_labels.json",
    ),
)
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline, fit_to_boxes=True))
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

steps = 2400
train_cfg = dict(type="ResumableIterLoop", max_iters=steps, val_interval=steps)
# On a CPU, two images in turn cost less than two that are padded to one size.
optim_wrapper = dict(
    optimizer=dict(type="MuonAdamW", lr=3e-3), clip_grad=dict(max_norm=5), accumulative_counts=2
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=100),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.05, begin=800, end=steps),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=500))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
