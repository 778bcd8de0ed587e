# The default model's full training: all heads at once, from nothing, on cached features.
# Several processes can share it, as `tools/dist_train.sh` starts them.
_base_ = "./sampfx-tiny.py"

model = dict(backbone=dict(cache_limit_gib=56))

# Four views of each photograph: whole, mirrored, and two random ones.
whole_views = [_base_.whole_view, dict(type="RandomFlip", prob=0.5)]
other_views = [dict(type="Repeatable", transforms=_base_.other_view, outcomes=2)]
train_pipeline = [
    *_base_.loading_steps,
    dict(type="RandomChoice", transforms=[whole_views, other_views], prob=[0.65, 0.35]),
    _base_.packing_step,
]
photographs = dict(_base_.photographs, pipeline=train_pipeline)
labelled = dict(_base_.labelled, pipeline=train_pipeline)
# People's labels are the best, so their photographs come three times.
sources = [photographs, labelled, labelled, _base_.scenes]
train_dataloader = dict(dataset=dict(datasets=sources))

# The processes share an update of about six images, and each has at least one.
each = max(round(6 / int("{{$WORLD_SIZE:1}}")), 1)
updates = 6600
steps = updates * each
train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=3e-3), accumulative_counts=each)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.05, end=50 * each),
    dict(
        type="LinearLR",
        by_epoch=False,
        start_factor=1,
        end_factor=0.005,
        begin=updates // 3 * each,
        end=steps,
    ),
]
default_hooks = dict(checkpoint=dict(interval=100 * each))
randomness = dict(diff_rank_seed=True)
