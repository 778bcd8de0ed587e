# Masks for DETR's boxes, without training. tools/convert_detr.py writes a checkpoint for it.
_base_ = "mmdet::detr/detr_r50_8xb2-150e_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"
default_hooks = dict(split_check=dict(type="SplitCheckHook"))

model = dict(type="RefinedDetector", detector="DETR")
val_evaluator = test_evaluator = dict(metric=["bbox", "segm"])

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
