# Our heads on the backbone and FPN of another model, with its data and schedule.
_base_ = "mmdet::swin/mask-rcnn_swin-t-p4-w7_fpn_1x_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"
default_hooks = dict(split_check=dict(type="SplitCheckHook"))

model = dict(
    _delete_=True,
    type="AttentionMask",
    levels=[8, 16, 32, 64, 128],
    data_preprocessor=_base_.model.data_preprocessor,
    backbone=_base_.model.backbone,
    neck=dict(
        type="AnyPyramid", neck=_base_.model.neck, in_channels=256, channels=96, fine_channels=32
    ),
    soam_head=dict(type="AdaptiveSOAMHead"),
    window_head=dict(type="DynamicWindowHead"),
    test_cfg=dict(nms=dict(sigma=0.5)),
)
val_evaluator = dict(_delete_=True, type="ProposalMetric", ann_file=_base_.val_evaluator.ann_file)
test_evaluator = val_evaluator

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
    _base_[f"{part}_dataloader"].dataset.type = "ProposalDataset"
