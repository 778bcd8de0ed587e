_base_ = [
    "../_base_/models/superpixel-attentionmask_r34.py",
    "../_base_/datasets/thesis_coco.py",
    "../_base_/schedules/sgd_15e.py",
    "../_base_/default_runtime.py",
]

_base_.test_pipeline[1].scale = (1024, 1024)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
_base_.train_dataloader.dataset.pipeline.append(
    dict(type="AddSuperpixels", **_base_.fh_superpixels)
)
train_dataloader = dict(num_workers=8)  # which make the superpixels
