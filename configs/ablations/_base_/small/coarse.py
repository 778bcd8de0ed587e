# Minutes on one core: new SOAMs learn on attentionmask-r34, whose other parts follow slowly.
_base_ = "../../../attentionmask/attentionmask-r34_coarse_coco-subset.py"

shipped = dict(type="Pretrained", checkpoint="sampfx://attentionmask-r34")
model = dict(
    backbone=dict(cache_in_eval=True),
    neck=dict(init_cfg=dict(shipped, prefix="neck.")),
    window_head=dict(init_cfg=dict(shipped, prefix="window_head.", _delete_=True)),
)
train_dataloader = dict(dataset=dict(model_labels=None))
val_dataloader = val_evaluator = val_cfg = None

steps = 400
train_cfg = dict(max_iters=steps)
slowly = dict.fromkeys(["neck", "window_head"], dict(lr_mult=0.05))
new = dict.fromkeys(["neck.lateral", "neck.reverse"], dict(lr_mult=1))  # of ReversePyramid
optim_wrapper = dict(accumulative_counts=2, paramwise_cfg=dict(custom_keys={**slowly, **new}))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02),
]
