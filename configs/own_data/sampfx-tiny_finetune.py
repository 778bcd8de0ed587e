# Fine-tunes the default model. Copy this file and set the values below: see docs/own-data.md.
_base_ = "sampfx::sampfx/sampfx-tiny.py"

ann_file = "data/mine/train.json"
images = "data/mine/images"
shapes = "masks"  # "boxes" for annotations without masks
crowds_as = None  # "objects" for CVAT's brush masks, which it marks iscrowd=1
input_size = 896  # as `sampfx inspect` advises
tile = None  # likewise
steps = 400  # of one image each

load_from = "sampfx://sampfx-tiny"
model = dict(window_head=dict(sampler=dict(best=12, others=4)))
if shapes == "masks":
    model.update(refinement_only=False)
else:  # a filled box has no outline for superpixels to find
    model.update(type="AttentionMask", outline_head=None)
    for field in ("superpixels", "superpixel_maps", "refinement_head", "refinement_only"):
        _base_.model.pop(field)
    _base_.model.test_cfg.pop("refined_nms")

load = dict(type="LoadImageFromFile", imdecode_backend="sampfx")
resize = dict(type="Resize", scale=(input_size, input_size), keep_ratio=True)
flip = dict(type="RandomFlip", prob=0.5)
pack = _base_.test_pipeline[-1]
# Augmentations of few outcomes, since the encoder runs once for each distinct input.
train_pipeline = [load, dict(type="LoadObjects"), resize, flip, dict(type="PackDetInputs")]
test_pipeline = [load, resize, pack]
if tile:
    tiling = dict(size=tile, pipeline=test_pipeline)
    model.update(type="TiledDetector", detector=model.get("type", _base_.model.type), tiling=tiling)
    train_pipeline.insert(1, dict(type="RandomTile", size=tile, whole=0.1))
    test_pipeline = [load, pack]

data = dict(
    _delete_=True,
    type="ProposalDataset",
    ann_file=ann_file,
    data_prefix=dict(img=images),
    shapes=shapes,
    crowds_as=crowds_as,
)
train_dataloader = dict(
    dataset=dict(**data, split=dict(part="train", holdout=0.1), pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        **data, split=dict(part="holdout", holdout=0.1), test_mode=True, pipeline=test_pipeline
    )
)

train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=1e-3, weight_decay=0.05))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, end=steps),
]
