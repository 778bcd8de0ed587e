# Fine-tunes the default model on a GPU. Inherit from this file, or copy it, and set the values
# below: see docs/own-data.md.
_base_ = "sampfx::sampfx/sampfx-tiny.py"

ann_file = "data/mine/train.json"
images = "data/mine/images"
shapes = "masks"  # "boxes" for annotations without masks
crowds_as = None  # "objects" for CVAT's brush masks, which it marks iscrowd=1
input_size = 896  # as `sampfx inspect` advises
tile = None  # likewise
steps = 400
batch_size = 4
workers = 4
feature_cache = None  # a folder for the frozen encoder's features, which spares a CPU
# From here on they have the values that an inheriting config gives them.
overridable = [
    *("ann_file", "images", "shapes", "crowds_as", "input_size", "tile"),
    *("steps", "batch_size", "workers", "feature_cache"),
]

load_from = "sampfx://sampfx-tiny"
model = dict(
    backbone=dict(cache_dir=feature_cache), window_head=dict(sampler=dict(best=12, others=4))
)
if shapes != "masks":  # a filled box has no outline to find
    model.update(outline_head=None)

load = dict(type="LoadImageFromFile", imdecode_backend="sampfx")
resize = dict(type="Resize", scale=(input_size, input_size), keep_ratio=True)
flip = dict(type="RandomFlip", prob=0.5)
pack = _base_.test_pipeline[-1]
# Augmentations of few outcomes, since a feature cache holds each distinct input.
train_pipeline = [load, dict(type="LoadObjects"), resize, flip, dict(type="PackDetInputs")]
test_pipeline = [load, resize, pack]
views = _base_.tta_pipeline[1].transforms
views[0] = [dict(resize, scale=(round(input_size * zoom),) * 2) for zoom in (1, 0.75, 1.3)]
if tile:
    tiling = dict(size=tile, pipeline=test_pipeline)
    model.update(type="TiledDetector", detector=_base_.model.type, tiling=tiling)
    train_pipeline.insert(1, dict(type="RandomTile", size=tile, whole=0.1))
    test_pipeline = [load, pack]
    views.pop(0)

data = dict(
    _delete_=True,
    type="ProposalDataset",
    ann_file=ann_file,
    data_prefix=dict(img=images),
    shapes=shapes,
    crowds_as=crowds_as,
)
train_dataloader = dict(
    batch_size=batch_size,
    num_workers=workers,
    persistent_workers=False,
    dataset=dict(**data, split=dict(part="train", holdout=0.1), pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(
    num_workers=workers,
    persistent_workers=False,
    dataset=dict(
        **data, split=dict(part="holdout", holdout=0.1), test_mode=True, pipeline=test_pipeline
    ),
)

train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=1e-3, weight_decay=0.05), accumulative_counts=1)
# Muon's steps have the same length for any batch, so the rate does not grow with it.
auto_scale_lr = dict(enable=False, base_batch_size=batch_size)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02),
]
