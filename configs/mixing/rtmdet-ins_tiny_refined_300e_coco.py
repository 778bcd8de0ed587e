_base_ = "mmdet::rtmdet/rtmdet-ins_tiny_8xb32-300e_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"
default_hooks = dict(split_check=dict(type="SplitCheckHook"))

model = dict(type="RefinedDetector", detector="RTMDet")
auto_scale_lr = dict(base_batch_size=256)  # 8 x 32; the base leaves it at 16

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
_base_.custom_hooks[1].switch_pipeline[0].imdecode_backend = "sampfx"
_base_.tta_pipeline[0].imdecode_backend = "sampfx"
