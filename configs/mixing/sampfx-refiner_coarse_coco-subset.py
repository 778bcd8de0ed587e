# Step 1 of the refiner: the coarse default model learns to redraw degraded masks.
_base_ = "../sampfx/sampfx-tiny_coarse_coco-subset.py"

model = dict(
    _delete_=True,
    type="MaskRefiner",
    levels=[8, 16, 32],
    mixed_precision=True,
    data_preprocessor=_base_.model.data_preprocessor,
    backbone=_base_.model.backbone,
    neck=_base_.model.neck,
    window_head=dict(type="PromptedWindowHead"),
    superpixels=dict(method="deepfh", counts=[12000, 4000]),
    superpixel_maps=[0, 0, 1],
    refinement_head=dict(type="GatedRefinementHead"),
    coarse_only=True,
    train_cfg=dict(masks=12),
    test_cfg=dict(input_size=640),
)

load_from = "sampfx://sampfx-tiny"
view = [dict(type="Resize", scale=(640, 640), keep_ratio=True), dict(type="RandomFlip", prob=1.0)]
train_pipeline = [*_base_.loading_steps, *view, _base_.packing_step]
train_dataloader = dict(dataset=dict(_base_.labelled, pipeline=train_pipeline, _delete_=True))
# tools/benchmarks/refiner.py measures it.
val_dataloader = val_evaluator = val_cfg = None
trained_on = [
    "626 photographs of COCO's train2017, with their masks",
    "further masks on them, model-labelled by SAM 2.1-tiny",
    "the data of sampfx-tiny, from whose pyramid it starts",
]

steps = 3500
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(
    accumulative_counts=1,
    optimizer=dict(lr=3e-3),
    paramwise_cfg=dict(custom_keys=dict(neck=dict(lr_mult=0.3))),
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, begin=600, end=steps),
]
