# The second step of the default model's training: all heads go on, with more views of each
# photograph. Several processes can share it, as `tools/dist_train.sh` starts them.
_base_ = "./sampfx-tiny.py"

load_from = "{{$SAMPFX_WORK_DIRS:work_dirs}}" + "/sampfx-tiny_first.safetensors"

whole_views = [_base_.whole_view, dict(type="RandomFlip", prob=0.5)]
other_views = [dict(type="Repeatable", transforms=_base_.other_view, outcomes=2)]
train_pipeline = [
    *_base_.loading_steps,
    dict(type="RandomChoice", transforms=[whole_views, other_views], prob=[0.65, 0.35]),
    _base_.packing_step,
]
photographs = dict(_base_.photographs, pipeline=train_pipeline)
labelled = dict(_base_.labelled, pipeline=train_pipeline)
sources = [photographs, labelled, _base_.scenes] * 2
train_dataloader = dict(dataset=dict(datasets=sources))

# The processes share an update of about eight images, and each has at least one.
each = max(round(8 / int("{{$WORLD_SIZE:1}}")), 1)
steps = 2800 * each
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(accumulative_counts=each)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.02, end=75 * each),
    dict(
        type="LinearLR",
        by_epoch=False,
        start_factor=1,
        end_factor=0.005,
        begin=750 * each,
        end=steps,
    ),
]
default_hooks = dict(checkpoint=dict(interval=100 * each))
randomness = dict(seed=1, diff_rank_seed=True)
