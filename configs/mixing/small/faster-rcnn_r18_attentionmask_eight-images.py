# Learns the boxes of eight photographs, and is tested on the same eight.
_base_ = ["./mask-rcnn_r18_coco-subset.py", "../../_base_/models/narrow_rpn_head.py"]

_base_.narrow_rpn_head.window_head.sampler = dict(positives=16, best=8, others=4)
model = dict(
    type="FasterRCNN",
    rpn_head=dict(_base_.narrow_rpn_head, _delete_=True),
    roi_head=dict(mask_roi_extractor=None, mask_head=None),
    train_cfg=dict(rpn_proposal=dict(nms_pre=64)),
    test_cfg=dict(rcnn=dict(max_per_img=100)),
)

eight = dict(
    ann_file="annotations/train.json", data_prefix=dict(img="train"), split=None, indices=8
)
boxes_only = [_base_.train_pipeline[0], dict(type="LoadAnnotations"), _base_.resize]
train_dataloader = dict(
    dataset=dict(**eight, filter_cfg=None, pipeline=[*boxes_only, dict(type="PackDetInputs")])
)
val_dataloader = test_dataloader = dict(dataset=eight)
val_evaluator = test_evaluator = dict(metric="bbox")

train_cfg = dict(max_iters=200, val_interval=200)
default_hooks = dict(split_check=dict(enable=False))
