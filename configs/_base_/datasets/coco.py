# COCO 2017 in mmdet's usual layout: annotations/, train2017/ and val2017/ below the root.
data_root = "{{$SAMPFX_COCO_ROOT:data/coco}}"

train_pipeline = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="LoadObjects"),
    dict(
        type="RandomResize",
        scale=(1000, 1000),
        ratio_range=(1.0, 1.07),  # a longer side of 1000 to 1069
        resize_type="mmdet.Resize",
        keep_ratio=True,
    ),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs"),
]
meta_keys = (
    *("img_id", "img_path", "file_name"),
    *("ori_shape", "img_shape", "scale_factor", "instances"),
)
# The papers test at a longer side of about 1100, and at 1024 with refinement.
test_pipeline = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="Resize", scale=(1100, 1100), keep_ratio=True),
    dict(type="PackDetInputs", meta_keys=meta_keys),
]

train_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=True),
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(
        type="ProposalDataset",
        data_root=data_root,
        ann_file="annotations/instances_train2017.json",
        data_prefix=dict(img="train2017"),
        filter_cfg=dict(filter_empty_gt=True, min_size=32),
        pipeline=train_pipeline,
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="ProposalDataset",
        data_root=data_root,
        ann_file="annotations/instances_val2017.json",
        data_prefix=dict(img="val2017"),
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_dataloader = val_dataloader

val_evaluator = dict(type="ProposalMetric")
test_evaluator = val_evaluator

# For `tools/test.py --tta`: three sizes, each also mirrored.
tta_model = dict(
    type="DetTTAModel",
    tta_cfg=dict(nms=dict(type="nms", iou_threshold=0.7), by_masks=True, max_per_img=1000),
)
tta_pipeline = [
    test_pipeline[0],
    dict(
        type="TestTimeAug",
        transforms=[
            [dict(test_pipeline[1], scale=(side, side)) for side in (1100, 832, 1440)],
            [dict(type="RandomFlip", prob=prob) for prob in (0.0, 1.0)],
            [dict(type="PackDetInputs", meta_keys=(*meta_keys, "flip", "flip_direction"))],
        ],
    ),
]
