# The taught sets for one core: one image a step, in so few views that their features can be cached.
_base_ = ["./coco_subset.py", "./taught_sets.py"]

work_dirs = "{{$SAMPFX_WORK_DIRS:work_dirs}}"

packing_step = dict(type="PackDetInputs")
whole_view = dict(type="Resize", scale=(896, 896), keep_ratio=True)
# From the whole photograph at half the size to a part of it at twice the size, often grey or faint.
other_view = [
    dict(
        type="RandomChoiceResize",
        scales=[(side, side) for side in (384, 448, 512, 512, 512, 640, 1024, 1280, 1568, 1792)],
        resize_type="mmdet.Resize",
        keep_ratio=True,
    ),
    dict(type="RandomCrop", crop_size=(512, 512), allow_negative_crop=True, recompute_bbox=True),
    dict(type="RandomFlip", prob=[0.75, 0.1], direction=["horizontal", "vertical"]),
    dict(type="Color", prob=0.25, min_mag=0.0, max_mag=0.05),
    dict(type="Contrast", prob=0.25, min_mag=0.25, max_mag=0.8),
    dict(type="Brightness", prob=0.2, min_mag=0.3, max_mag=1.3),
]
# The encoder runs once for each outcome. Without a feature cache, set `outcomes` to None.
views = [[whole_view], [dict(type="Repeatable", transforms=other_view, outcomes=1)]]
train_pipeline = [
    *_base_.loading_steps,
    dict(type="RandomChoice", transforms=views, prob=[0.6, 0.4]),
    packing_step,
]
test_pipeline = [_base_.test_pipeline[0], whole_view, _base_.test_pipeline[2]]
_base_.tta_pipeline[1].transforms[0] = [dict(whole_view, scale=(n, n)) for n in (896, 672, 1184)]

photographs = dict(_base_.photographs, pipeline=train_pipeline)
labelled = dict(_base_.labelled, pipeline=train_pipeline)
scenes = dict(_base_.scenes, pipeline=[*_base_.loading_steps, packing_step])
everything = dict(type="ConcatDataset", datasets=[photographs, labelled, scenes])

train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    batch_sampler=None,
    dataset=dict(_delete_=True, **photographs),
)
val_dataloader = dict(
    num_workers=0,
    dataset=dict(
        ann_file="annotations/tune.json",
        data_prefix=dict(img="val2017"),
        split=None,
        pipeline=test_pipeline,
    ),
)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
