# Learns generated shapes in about a minute on a CPU, with no files and no downloads.
_base_ = "../_base_/default_runtime.py"

expected_recall = {"proposals/AR@100": 0.5}

model = dict(
    type="AttentionMask",
    levels=[8, 16, 24],
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[128] * 3, std=[64] * 3, bgr_to_rgb=True
    ),
    backbone=dict(
        type="BranchedResNet", depth=18, base_channels=8, norm_cfg=dict(type="GN", num_groups=2)
    ),
    neck=dict(type="ResidualPyramid", in_channels=[8, 16, 32]),
    soam_head=dict(type="SOAMHead", hidden=[16]),
    window_head=dict(
        type="WindowHead",
        channels=8,
        objectness_widths=(64, 64),
        mask_width=128,
        mask_size=20,
        loss_size=40,
        dropout=0.0,
    ),
    test_cfg=dict(windows=200, max_per_img=100),
)

load = dict(type="LoadImageFromFile", imdecode_backend="sampfx")
shapes = dict(type="ShapesDataset", size=(160, 160), object_sizes=(36, 110), objects=(1, 4))
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(
        **shapes,
        length=400,
        pipeline=[
            load,
            dict(type="LoadObjects"),
            dict(type="RandomFlip", prob=0.5),
            dict(type="PackDetInputs"),
        ],
    ),
)
pack = dict(
    type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "instances")
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**shapes, length=16, seed=1, test_mode=True, pipeline=[load, pack]),
)
val_evaluator = test_evaluator = dict(type="ProposalMetric")

tta_model = dict(
    type="DetTTAModel",
    tta_cfg=dict(nms=dict(type="nms", iou_threshold=0.7), by_masks=True, max_per_img=100),
)
views = [
    [dict(type="Resize", scale_factor=zoom, keep_ratio=True) for zoom in (1.0, 1.3)],
    [dict(type="RandomFlip", prob=prob) for prob in (0.0, 1.0)],
    [dict(pack, meta_keys=(*pack["meta_keys"], "scale_factor", "flip", "flip_direction"))],
]
tta_pipeline = [load, dict(type="TestTimeAug", transforms=views)]

steps = 300
train_cfg = dict(type="ResumableIterLoop", max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=3e-3))
param_scheduler = dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.05)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=steps))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
