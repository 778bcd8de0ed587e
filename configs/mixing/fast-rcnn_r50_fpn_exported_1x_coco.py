# The files, below the data root, are those of `sampfx export --format mmdet`.
_base_ = "mmdet::fast_rcnn/fast-rcnn_r50_fpn_1x_coco.py"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"
default_hooks = dict(split_check=dict(type="SplitCheckHook"))

train_dataloader = dict(dataset=dict(proposal_file="proposals/sampfx_train2017.pkl"))
val_dataloader = dict(dataset=dict(proposal_file="proposals/sampfx_val2017.pkl"))
test_dataloader = val_dataloader

for part in ("train", "val", "test"):  # see docs/inputs.md
    _base_[f"{part}_dataloader"].dataset.pipeline[0].imdecode_backend = "sampfx"
