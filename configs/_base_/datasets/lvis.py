# LVIS v1 on COCO's photographs: its two JSON files go into COCO's annotations/ folder.
# Its validation set draws on train2017 too, so it cannot test a model that has trained on COCO.
# thesis_lvis.py can.
_base_ = "./coco.py"

# Each image's `coco_url` says whether it lies in train2017/ or val2017/.
train_dataloader = dict(
    dataset=dict(ann_file="annotations/lvis_v1_train.json", data_prefix=dict(img=""))
)
val_dataloader = dict(
    dataset=dict(ann_file="annotations/lvis_v1_val.json", data_prefix=dict(img=""))
)
test_dataloader = val_dataloader
