# The parts of the default model, on a small backbone that is trained with them.
_base_ = "./attentionmask_shapes.py"

expected_recall = {"proposals/AR@100": 0.75}

model = dict(
    type="SuperpixelAttentionMask",
    levels=[8, 16],
    neck=dict(type="LightPyramid", widths=[16, 24], blocks=[0, 1], channels=24),
    soam_head=dict(_delete_=True, type="AdaptiveSOAMHead", channels=24),
    window_head=dict(
        _delete_=True,
        type="DynamicWindowHead",
        channels=24,
        blocks=1,
        mask_size=20,
        sampler=dict(positives=8, best=4, others=2),
    ),
    outline_head=dict(type="OutlineHead", channels=16, blocks=1, field_size=10, min_side=48),
    superpixels=dict(method="fh", counts=[200]),
    superpixel_maps=[0, 0],
    refinement_head=dict(type="GatedRefinementHead", channels=16, rounds=1, guide_channels=4),
    test_cfg=dict(nms=dict(sigma=0.5)),
)

train_cfg = dict(max_iters=70, val_interval=70)
optim_wrapper = dict(optimizer=dict(type="MuonAdamW", lr=5e-3))
