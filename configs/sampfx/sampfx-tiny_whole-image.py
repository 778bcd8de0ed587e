# The last step of the default model's training: the whole-image head alone, on collages in which
# objects touch. The settings are for two processes, as `tools/dist_train.sh CONFIG 2` starts them.
_base_ = "./sampfx-tiny.py"

model = dict(type="WholeHeadTraining", backbone=dict(cache_dir=None))
load_from = "sampfx://sampfx-tiny"

# Few of the drawn scenes' objects are large, so a quarter of those scenes is enough.
sources = [
    dict(_base_.photographs, pipeline=_base_.loading_steps),
    dict(_base_.labelled, pipeline=_base_.loading_steps),
    dict(_base_.scenes, pipeline=_base_.loading_steps, indices=250),
]
train_dataloader = dict(
    dataset=dict(
        _base_.collages,
        dataset=dict(type="ConcatDataset", datasets=sources),
        size=(896, 608),
        cells=[1, 1, 1, 1, 1, 1, 1, 2, 2, 4],
        max_zoom=1.8,
        pipeline=[dict(type="PasteNeighbours"), *_base_.collages.pipeline],
    )
)
val_dataloader = val_evaluator = val_cfg = None

steps = 5000
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3, weight_decay=0.1), accumulative_counts=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.01, end=150),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.005, begin=1000, end=steps),
]
default_hooks = dict(checkpoint=dict(interval=250))
