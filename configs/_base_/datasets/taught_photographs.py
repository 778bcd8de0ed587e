# The default model's training set, as tools/train_default_model.sh prepares it: labelled
# photographs of train2017, unlabelled ones, a teacher's labels on both, and drawn scenes.
_base_ = "./coco_subset.py"

work_dirs = "{{$SAMPFX_WORK_DIRS:work_dirs}}"
labels_root = work_dirs + "/labels"

loading_steps = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="LoadObjects"),
]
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
    *loading_steps,
    dict(type="RandomChoice", transforms=views, prob=[0.6, 0.4]),
    packing_step,
]
test_pipeline = [_base_.test_pipeline[0], whole_view, _base_.test_pipeline[2]]

photographs = dict(
    type="ProposalDataset",
    ann_file=labels_root + "/photographs.json",
    fit_to_boxes=True,
    model_outlines=labels_root + "/teacher/outlines.json",
    model_labels=labels_root + "/model_labels.json",
    pipeline=train_pipeline,
)
scenes = dict(
    type="ProposalDataset",
    ann_file=labels_root + "/scenes/scenes.json",
    pipeline=[*loading_steps, packing_step],
)
# People's labels are the best, so their photographs come twice.
labelled = dict(photographs, filter_cfg=dict(filter_empty_gt=True))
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
