# The default model with superpixel refinement after its outline head. Only that stage trains.
# It adds too little for its time to be in the default: see docs/models.md.
_base_ = "./sampfx-tiny.py"

model = dict(
    type="SuperpixelAttentionMask",
    superpixels=dict(method="fh", counts=[16000, 4000]),
    superpixel_maps=[0, 0, 0, 1, 1],
    refinement_head=dict(type="GatedRefinementHead", guide_channels=10),
    refinement_only=True,
    window_head=dict(sampler=dict(positives=24, best=2, others=0, prompts=2, alternatives=2)),
    test_cfg=dict(refined_nms=None),
)

load_from = "sampfx://sampfx-tiny"
train_pipeline = [*_base_.loading_steps, _base_.whole_view, _base_.packing_step]
train_dataloader = dict(dataset=dict(_base_.labelled, pipeline=train_pipeline, _delete_=True))

steps = 300
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    accumulative_counts=1,
    optimizer=dict(lr=1e-2, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(outline_head=dict(lr_mult=0))),
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, end=steps),
]
