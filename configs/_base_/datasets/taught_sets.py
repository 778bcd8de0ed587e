# The parts of the shipped models' training set, as tools/train_default_model.sh prepares them:
# labelled photographs of train2017, unlabelled ones, a teacher's labels on both, and drawn scenes.
labels_root = "{{$SAMPFX_WORK_DIRS:work_dirs}}" + "/labels"
trained_on = [
    "626 photographs of COCO's train2017, with their masks",
    "3,203 photographs of PASCAL VOC 2012, OSIE, ImageNet and Penn-Fudan",
    "masks on all of them, model-labelled by SAM 2.1-tiny and DETR",
    "1,000 drawn scenes",
]

loading_steps = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="LoadObjects"),
]
photographs = dict(
    type="ProposalDataset",
    ann_file=labels_root + "/photographs.json",
    fit_to_boxes=True,
    model_outlines=labels_root + "/outlines.json",
    model_labels=labels_root + "/model_labels.json",
    pipeline=loading_steps,
)
labelled = dict(photographs, filter_cfg=dict(filter_empty_gt=True))
scenes = dict(
    type="ProposalDataset", ann_file=labels_root + "/scenes/scenes.json", pipeline=loading_steps
)

collages = dict(
    _delete_=True,
    type="CollageDataset",
    # People's labels are the best, so their photographs come three times.
    dataset=dict(
        type="ConcatDataset",
        datasets=[photographs, dict(type="RepeatDataset", times=2, dataset=labelled), scenes],
    ),
    size=(896, 672),
    # Users also bring grey and faint images, and views from above.
    pipeline=[
        dict(
            type="RandomFlip",
            prob=[0.45, 0.03, 0.03],
            direction=["horizontal", "vertical", "diagonal"],
        ),
        dict(type="Color", prob=0.1, min_mag=0.0, max_mag=0.05),
        dict(type="Color", prob=0.1, min_mag=0.4, max_mag=1.5),
        dict(type="Contrast", prob=0.12, min_mag=0.25, max_mag=1.2),
        dict(type="Brightness", prob=0.12, min_mag=0.3, max_mag=1.3),
        dict(type="PackDetInputs"),
    ],
)
collage_loader = dict(
    batch_size=16,
    num_workers=6,
    pin_memory=True,
    batch_sampler=dict(_delete_=True, type="AspectRatioBatchSampler"),
    dataset=collages,
)
