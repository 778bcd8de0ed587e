# Scored on the LVIS validation set. Every superpixel method runs with its default parameters.
_base_ = "./eight-levels.py"

model = dict(
    levels=[8, 16, 32, 64, 128],
    superpixels=dict(_delete_=True, method="fh", counts=[8000, 4000, 2000, 1000, 500]),
    test_cfg=dict(keep_superpixels=True),
)
test_dataloader = dict(dataset=dict(ann_file="annotations/thesis/lvis_val.json"))
