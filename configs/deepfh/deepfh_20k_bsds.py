# The papers' network on full segmentations. For another data set, change the folders.
# The thesis gives no length of training here.
_base_ = "./deepfh_8e_lvis.py"

bsds_root = "{{$SAMPFX_BSDS_ROOT:data/bsds500}}"
train_pipeline = [
    dict(type="LoadSegmentation"),
    dict(type="RandomBoundaryCrop", size=320, ratio_range=(0.7, 1.5), rotate=True),
    dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"]),
    dict(type="PackDetInputs", meta_keys=("img_path", "img_shape")),
]
train_dataloader = dict(
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(
        _delete_=True,
        type="SegmentationDataset",
        data_root=bsds_root,
        ann_file="groundTruth/train",
        data_prefix=dict(img="images/train"),
        pipeline=train_pipeline,
    ),
)
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(
    dataset=dict(
        type="SegmentationDataset",
        data_root=bsds_root,
        ann_file="groundTruth/test",
        data_prefix=dict(img="images/test"),
    )
)
test_evaluator = dict(
    ann_file=bsds_root + "/groundTruth/test", img_folder=bsds_root + "/images/test"
)

train_cfg = dict(_delete_=True, type="ResumableIterLoop", max_iters=20000)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=2000))
log_processor = dict(by_epoch=False)
