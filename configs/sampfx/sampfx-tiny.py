# The default model, and step 3 of its training: the refinement learns on the finished coarse masks.
# tools/train_default_model.sh also gives it the whole-image head of step 2.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    type="SuperpixelAttentionMask",
    whole_head=dict(type="WholeImageHead", in_channels=_base_.model.neck.in_channels),
    outline_head=dict(type="OutlineHead"),
    superpixels=dict(method="fh", counts=[16000]),
    superpixel_maps=[0] * 5,
    refinement_head=dict(
        type="GatedRefinementHead", guide_channels=10, loss_grid=48, max_thickness=12
    ),
    refinement_only=True,
    window_head=dict(
        sampler=dict(positives=24, best=2, others=0, prompts=2, alternatives=2),
        novelty=0.35,
        attention_power=0.5,
        second_looks=150,
    ),
    test_cfg=dict(
        copy_iou=0.85,
        size_power=0.15,
        windows_per_mask=3,
        window_growth=0.4,
        alternatives=60,
        zoom=2,
        outlines=300,
        despeckle=True,
        nms=dict(sigma=1.5),
        refined_nms=None,
    ),
)

load_from = _base_.work_dirs + "/sampfx-tiny_coarse_coco-subset/iter_19500.pth"
train_pipeline = [*_base_.loading_steps, _base_.whole_view, _base_.packing_step]
train_dataloader = dict(dataset=dict(_base_.photographs, pipeline=train_pipeline, _delete_=True))

steps = 1200
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(
    accumulative_counts=1,
    optimizer=dict(lr=1e-2, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(outline_head=dict(lr_mult=0.5))),
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=30),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, end=steps),
]
