# The first training step of the shipped attentionmask-r34, on one GPU.
_base_ = ["./attentionmask-r34_coarse_coco-subset.py", "../_base_/datasets/taught_sets.py"]

model = dict(backbone=dict(cache_dir=None))
taught = [dict(part, model_label_weight=0.5) for part in (_base_.photographs, _base_.labelled)]
mixed = [taught[0], dict(type="RepeatDataset", times=4, dataset=taught[1])]
train_dataloader = dict(
    _base_.collage_loader,
    batch_size=8,
    num_workers=2,
    dataset=dict(_base_.collages, dataset=dict(type="ConcatDataset", datasets=mixed)),
)
trained_on = _base_.trained_on[:-1]
val_dataloader = val_evaluator = val_cfg = None

steps = 3000
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=50),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=500, end=steps),
]
auto_scale_lr = dict(enable=False, base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=500))
