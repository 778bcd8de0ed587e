# The real-time model: the default one's heads on a smaller input and two thirds of the encoder's
# blocks, without refinement. It trains from nothing, on one GPU.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    backbone=dict(backbone=dict(blocks=8), cache_dir=None),
    neck=dict(in_channels=[32, 64, 256]),
    whole_head=dict(type="WholeImageHead", in_channels=[32, 64, 256], masks=12, min_side=36),
    window_head=dict(
        mask_size=30,
        sampler=dict(positives=48, best=20, others=8, prompts=3, alternatives=0),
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

train_dataloader = dict(
    _base_.collage_loader,
    num_workers=3,
    dataset=dict(_base_.collages, size=(512, 384), cells=[1, 1, 1, 1, 2], max_zoom=2.5),
)
small = dict(type="Resize", scale=(512, 512), keep_ratio=True)
test_pipeline = [_base_.test_pipeline[0], small, _base_.test_pipeline[2]]
_base_.tta_pipeline[1].transforms[0] = [dict(small, scale=(n, n)) for n in (512, 384, 672)]
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

steps = 5000
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=4e-3), accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=80),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.005, begin=900, end=steps),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
default_hooks = dict(checkpoint=dict(interval=500))
