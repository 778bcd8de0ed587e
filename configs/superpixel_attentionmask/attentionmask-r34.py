# The thesis' system as it is shipped, and the last step of its training: the superpixel classifier
# learns on the finished coarse masks.
_base_ = "../attentionmask/attentionmask-r34_coarse_coco-subset.py"

model = dict(
    type="SuperpixelAttentionMask",
    # Three times the papers' counts, with which small objects lose recall.
    superpixels=dict(method="fh", counts=[24000, 12000, 8000, 6000, 4000, 3000, 2000, 1500]),
    refinement_head=dict(
        type="SuperpixelRefinementHead", channels=32, hidden=[64, 64, 64], threshold=0.35
    ),
    refinement_only=True,
    test_cfg=dict(zoom=2),
    window_head=dict(sampler=dict(positives=64, near_misses=0, background=0)),
)
load_from = _base_.work_dirs + "/attentionmask-r34_coarse.safetensors"
train_dataloader = dict(
    dataset=dict(pipeline=[*_base_.train_pipeline[:2], _base_.large, _base_.train_pipeline[3]])
)
trained_on = [
    "626 photographs of COCO's train2017, with their masks",
    "1,973 photographs of PASCAL VOC 2012, OSIE and ImageNet",
    "masks on all of them, model-labelled by SAM 2.1-tiny and DETR",
]

steps = 400
# Its validation is optimistic, since the first step has trained on those photographs too.
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=5e-3, weight_decay=0.01), accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02),
]
