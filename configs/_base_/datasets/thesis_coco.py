# The thesis' COCO sets, which `sampfx protocol` writes: see docs/method.md.
_base_ = "./coco.py"

# Their file names start with the photographs' folder.
train_dataloader = dict(
    batch_size=2,
    num_workers=4,
    dataset=dict(ann_file="annotations/thesis/coco_train.json", data_prefix=dict(img="")),
)
val_dataloader = dict(
    dataset=dict(ann_file="annotations/thesis/coco_val.json", data_prefix=dict(img=""))
)
test_dataloader = dict(
    dataset=dict(ann_file="annotations/thesis/coco_test.json", data_prefix=dict(img=""))
)
