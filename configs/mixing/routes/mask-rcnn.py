# The detector that each route is measured against, by tools/benchmarks/mixing.py. The folder holds
# train.json, test.json and images/.
_base_ = "../small/mask-rcnn_r18_coco-subset.py"

data_root = "{{$SAMPFX_DATA_ROOT:data/mine}}"
checkpoint = "hf://timm/resnet18.tv_in1k@bbd144b3e5565108aad885f145491d11bc6ce807"
resnet = dict(_base_.model.backbone, init_cfg=dict(type="Pretrained", checkpoint=checkpoint))
model = dict(
    backbone=dict(
        _delete_=True,
        type="FrozenBackbone",
        backbone=resnet,
        cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}",
    ),
    rpn_head=dict(anchor_generator=dict(scales=[8], ratios=[0.5, 1.0, 2.0])),  # mmdet's own
    train_cfg=dict(
        rpn_proposal=dict(nms_pre=200, max_per_img=200),
        rcnn=dict(sampler=dict(num=96, pos_fraction=0.33)),
    ),
    test_cfg=dict(rcnn=dict(max_per_img=100)),
)

load, objects = _base_.train_pipeline[:2]
resize = dict(type="Resize", scale=(640, 448), keep_ratio=True)
flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_pipeline = [load, objects, resize, flip, dict(type="PackDetInputs")]
test_pipeline = [load, resize, _base_.test_pipeline[2]]
files = dict(data_root=data_root, data_prefix=dict(img="images"), split=None)
train_dataloader = dict(
    dataset=dict(**files, ann_file="train.json", fit_to_boxes=False, pipeline=train_pipeline)
)
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(dataset=dict(**files, ann_file="test.json", pipeline=test_pipeline))
test_evaluator = dict(type="CocoMetric", metric=["bbox", "segm"])

steps = 1100
train_cfg = dict(max_iters=steps)
default_hooks = dict(checkpoint=dict(interval=steps))
