# The coarse model on a short schedule, and on the human labels alone. Each lower number takes one
# more improvement away.
_base_ = "../sampfx-tiny_coarse_coco-subset.py"

labelled = dict(
    type="ProposalDataset",
    data_root=_base_.data_root,
    ann_file="annotations/train.json",
    data_prefix=dict(img="train"),
    fit_to_boxes=True,
    pipeline=_base_.train_pipeline,
)
train_dataloader = dict(dataset=dict(labelled, _delete_=True))

steps = 600
train_cfg = dict(max_iters=steps, val_interval=steps)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=40),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, begin=160, end=steps),
]
