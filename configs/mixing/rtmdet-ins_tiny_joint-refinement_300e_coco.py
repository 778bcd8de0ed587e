_base_ = "./rtmdet-ins_tiny_refined_300e_coco.py"

model = dict(
    refinement=dict(
        type="JointRefinement",
        in_channels=96,
        superpixels=dict(method="fh", counts=[16000, 4000]),
        head=dict(type="GatedRefinementHead"),
    )
)
optim_wrapper = dict(clip_grad=dict(max_norm=35))
