_base_ = "./refiner.py"

model = dict(
    refinement=dict(
        type="JointRefinement",
        in_channels=64,
        superpixels=dict(method="fh", counts=[16000, 4000]),
        head=dict(type="GatedRefinementHead"),
    )
)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(refinement=dict(lr_mult=10))))
