# A plain Faster R-CNN that learns the boxes of tools/make_shapes.py in seconds on a CPU.
# It stands in for the reader's detector: detector.md adds sampfx to it.
_base_ = ["mmdet::_base_/models/faster-rcnn_r50_fpn.py", "mmdet::_base_/default_runtime.py"]

model = dict(
    backbone=dict(
        depth=18,
        base_channels=8,
        frozen_stages=-1,
        norm_cfg=dict(type="GN", num_groups=2),
        init_cfg=None,
    ),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=16, start_level=1, num_outs=3),
    rpn_head=dict(
        in_channels=16, feat_channels=16, anchor_generator=dict(scales=[4], strides=[8, 16, 32])
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=16, featmap_strides=[8]),
        bbox_head=dict(in_channels=16, fc_out_channels=64, num_classes=1),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=50, max_per_img=100), rcnn=dict(sampler=dict(num=64))),
    test_cfg=dict(rpn=dict(nms_pre=100, max_per_img=100), rcnn=dict(max_per_img=10)),
)

load, resize = (
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(256, 192), keep_ratio=True),
)
boxes, pack = dict(type="LoadAnnotations"), dict(type="PackDetInputs")
shapes = dict(
    type="CocoDataset",
    metainfo=dict(classes=["shape"]),
    data_root="data/shapes",
    data_prefix=dict(img="images"),
)
train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(**shapes, ann_file="train.json", pipeline=[load, boxes, resize, pack]),
)
test_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        **shapes, ann_file="test.json", test_mode=True, pipeline=[load, resize, boxes, pack]
    ),
)
test_evaluator = dict(type="CocoMetric", ann_file="data/shapes/test.json", metric="bbox")
test_cfg = dict(type="TestLoop")

steps = 500
train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps)
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=3e-3))
param_scheduler = dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.05)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=steps))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
