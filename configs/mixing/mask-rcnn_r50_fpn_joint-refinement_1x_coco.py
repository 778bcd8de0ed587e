_base_ = "./mask-rcnn_r50_fpn_refined_1x_coco.py"

model = dict(
    refinement=dict(
        type="JointRefinement",
        in_channels=256,
        superpixels=dict(method="fh", counts=[16000, 4000]),
        head=dict(type="GatedRefinementHead"),
    )
)
optim_wrapper = dict(clip_grad=dict(max_norm=35))
