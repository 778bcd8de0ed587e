# The shipped weights: the first blocks of an ImageNet ResNet-18 under a narrow step-wise decoder
# that predicts the distances itself. It trains on one core.
_base_ = "./deepfh_8e_lvis.py"

model = dict(
    network=dict(blocks=(1, 1, 1), norm="batch", decoder="stepwise", distance="learned"),
    pretrained=dict(
        repo="timm/resnet18.a1_in1k",
        filename="model.safetensors",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
    ),
    train_cfg=dict(negatives_per_positive=None, positive_weight=4.0),
    test_cfg=dict(_delete_=True, counts=_base_.counts),
)

bsds_root = "{{$SAMPFX_BSDS_ROOT:data/bsds500}}"
crop = [
    dict(type="RandomBoundaryCrop", size=224, ratio_range=(0.6, 1.1)),
    dict(type="RandomBoundaryCrop", size=224, ratio_range=(0.6, 1.1), rotate=True),
]
train_pipeline = [
    dict(type="LoadSegmentation"),
    dict(type="RandomChoice", transforms=crop),
    dict(type="YOLOXHSVRandomAug"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDetInputs", meta_keys=("img_shape",)),
]
trained_on = [
    "626 photographs of COCO's train2017, with their masks",
    "The 200 training images of BSDS500, with their segmentations",
]
coco = dict(
    type="SegmentationDataset",
    data_root=_base_.data_root,
    ann_file="annotations/train.json",
    data_prefix=dict(img="train"),
    pipeline=train_pipeline,
)
bsds = dict(
    type="SegmentationDataset",
    data_root=bsds_root,
    ann_file="groundTruth/train",
    data_prefix=dict(img="images/train"),
    pipeline=train_pipeline,
)
train_dataloader = dict(
    _delete_=True,
    batch_size=5,
    num_workers=0,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        type="mmengine.ConcatDataset",
        datasets=[coco, dict(type="RepeatDataset", times=5, dataset=bsds)],
    ),
)
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(dataset=dict(ann_file="annotations/lvis_val.json", indices=None))
test_evaluator = dict(ann_file=_base_.data_root + "/annotations/lvis_val.json")

steps = 7000
train_cfg = dict(_delete_=True, type="ResumableIterLoop", max_iters=steps)
optim_wrapper = dict(
    _delete_=True,
    type="BFloat16OptimWrapper",
    optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.02),
    paramwise_cfg=dict(custom_keys=dict(encoder=dict(lr_mult=0.4))),
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=100),
    dict(type="LinearLR", by_epoch=False, start_factor=1.0, end_factor=0.01, begin=1500, end=steps),
]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000))
log_processor = dict(by_epoch=False, window_size=100)
randomness = dict(seed=0)
