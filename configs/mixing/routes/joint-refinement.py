_base_ = "./refiner.py"

model = dict(
    refinement=dict(
        type="JointRefinement",
        in_channels=64,
        superpixels=dict(method="fh", counts=[8000, 2000]),
        head=dict(channels=32, hidden=[32, 32]),
    )
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(refinement=dict(lr_mult=10))))
