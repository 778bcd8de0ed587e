# The first step of attentionmask-r34's training: its coarse masks also learn from the photographs
# that have only a teacher's labels.
_base_ = ["./attentionmask-r34_coarse_coco-subset.py", "../_base_/datasets/taught_sets.py"]

settings = dict(pipeline=_base_.train_pipeline, model_label_weight=0.5)
sources = [dict(_base_.photographs, **settings), dict(_base_.labelled, **settings)]
train_dataloader = dict(dataset=dict(_delete_=True, type="ConcatDataset", datasets=sources))
val_dataloader = val_evaluator = val_cfg = None
trained_on = _base_.trained_on[:-1]  # without the drawn scenes

steps = 14000
train_cfg = dict(max_iters=steps)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=100),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.01, begin=3000, end=steps),
]
