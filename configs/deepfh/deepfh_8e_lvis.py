# The papers' DeepFH: one block a stage, group norm, from scratch, on the joined masks of LVIS.
_base_ = ["../_base_/datasets/thesis_coco.py", "../_base_/default_runtime.py"]

counts = [500, 1000, 4000]
model = dict(
    type="DeepFH",
    network=dict(
        blocks=(1, 1, 1, 1),
        norm="group",
        decoder="concat",
        width=32,
        channels=128,
        distance="cosine",
    ),
    train_cfg=dict(negatives_per_positive=3),
    test_cfg=dict(counts=counts, alpha=0.2),
)

# Photographs keep their size.
train_pipeline = [step for step in _base_.train_pipeline if "Resize" not in step.type]
test_pipeline = [step for step in _base_.test_pipeline if "Resize" not in step.type]
sets = {part: f"annotations/thesis/lvis_{part}.json" for part in ("train", "val", "test")}
train_dataloader = dict(
    batch_sampler=None, dataset=dict(ann_file=sets["train"], pipeline=train_pipeline)
)
val_dataloader = dict(num_workers=0, dataset=dict(ann_file=sets["val"], pipeline=test_pipeline))
test_dataloader = dict(num_workers=0, dataset=dict(ann_file=sets["test"], pipeline=test_pipeline))
metric = dict(type="SuperpixelMetric", img_folder=_base_.data_root, counts=counts)
val_evaluator = dict(metric, ann_file=f"{_base_.data_root}/{sets['val']}")
test_evaluator = dict(metric, ann_file=f"{_base_.data_root}/{sets['test']}")

optim_wrapper = dict(
    type="BFloat16OptimWrapper", optimizer=dict(type="Adam", lr=0.01, betas=(0.9, 0.999))
)
# The papers give no batch size, and Adam's rate does not grow in proportion to it.
auto_scale_lr = dict(enable=False, base_batch_size=16)
train_cfg = dict(type="ResumableEpochLoop", max_epochs=8, val_interval=1)
default_hooks = dict(logger=dict(interval=100))
