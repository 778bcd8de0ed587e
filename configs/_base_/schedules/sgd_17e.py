# The thesis' rates, for one image a step: 1e-4 for the backbone, and ten times that for new layers.
optim_wrapper = dict(
    type="BFloat16OptimWrapper",
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=5e-5),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
    clip_grad=dict(max_norm=35),
)
# They grow with the images of a step, so that eight GPUs of two images take 16 times these.
auto_scale_lr = dict(enable=True, base_batch_size=1)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.01, end=500),
    # A tenth after three epochs without gain. The thesis watches the validation loss.
    dict(
        type="ReduceOnPlateauLR", monitor="proposals/AR@100", rule="greater", factor=0.1, patience=2
    ),
]
train_cfg = dict(type="ResumableEpochLoop", max_epochs=17, val_interval=1)
