_base_ = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"
default_hooks = dict(split_check=dict(type="SplitCheckHook"))

model = dict(type="MixedProposalRCNN", budgets=dict(rpn=700, sampfx=300))

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
