# The thesis' system as it is shipped, and the last step of its training: the superpixel classifier
# learns on the finished coarse masks.
_base_ = ["../attentionmask/attentionmask-r34_coarse_coco-subset.py", "../_base_/superpixels/fh.py"]

model = dict(
    type="SuperpixelAttentionMask",
    superpixels=_base_.fh_superpixels,
    refinement_head=dict(type="SuperpixelRefinementHead", channels=32, hidden=[64, 64, 64]),
    refinement_only=True,
    window_head=dict(sampler=dict(positives=64, near_misses=0, background=0)),
)
load_from = _base_.work_dirs + "/attentionmask-r34_coarse_coco-subset/iter_10000.pth"
train_dataloader = dict(
    dataset=dict(pipeline=[*_base_.train_pipeline[:2], _base_.large, _base_.train_pipeline[3]])
)

steps = 600
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=5e-3, weight_decay=0.01), accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02),
]
