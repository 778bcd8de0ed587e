# The real-time model: the default one's heads learn to do with a smaller input, two thirds of the
# encoder's blocks and no refinement.
# tools/train_default_model.sh also gives it the default model's whole-image head to start from.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    backbone=dict(backbone=dict(blocks=8)),
    neck=dict(in_channels=[32, 64, 256]),
    whole_head=dict(type="WholeImageHead", in_channels=[32, 64, 256], masks=12, min_side=36),
    window_head=dict(
        mask_size=30,
        sampler=dict(positives=32, best=12, others=4, prompts=3, alternatives=0),
        novelty=0.25,
        attention_power=0.5,
    ),
    test_cfg=dict(
        windows=1000,
        windows_per_mask=1.7,
        zoom=1,
        copy_iou=0.9,
        despeckle=True,
        nms=dict(sigma=1.5),
    ),
)

load_from = _base_.work_dirs + "/sampfx-tiny_coarse_coco-subset/iter_10500.pth"
small = dict(type="Resize", scale=(512, 512), keep_ratio=True)
flip = dict(type="Repeatable", transforms=[dict(type="RandomFlip", prob=0.5)], outcomes=1)
train_pipeline = [*_base_.loading_steps, small, flip, _base_.packing_step]
test_pipeline = [_base_.test_pipeline[0], small, _base_.test_pipeline[2]]
small_photographs = [
    dict(part, pipeline=train_pipeline) for part in (_base_.photographs, _base_.labelled)
]
train_dataloader = dict(dataset=dict(datasets=[*small_photographs, _base_.scenes]))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

steps = 6000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=60),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=1500, end=steps),
]
