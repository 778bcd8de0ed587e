# These rows are scored on the COCO validation set, so the learning rate follows LVIS'.
_base_ = "./test-set.py"

val_dataloader = dict(dataset=dict(ann_file="annotations/thesis/lvis_val.json"))
test_dataloader = dict(dataset=dict(ann_file="annotations/thesis/coco_val.json"))
