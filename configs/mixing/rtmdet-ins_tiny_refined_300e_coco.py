_base_ = "mmdet::rtmdet/rtmdet-ins_tiny_8xb32-300e_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"

model = dict(type="RefinedDetector", detector="RTMDet")

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
_base_.custom_hooks[1].switch_pipeline[0].imdecode_backend = "sampfx"
