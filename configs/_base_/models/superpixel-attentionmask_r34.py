_base_ = ["./attentionmask_r34.py", "../superpixels/fh.py"]

model = dict(
    type="SuperpixelAttentionMask",
    superpixels=_base_.fh_superpixels,
    refinement_head=dict(
        type="SuperpixelRefinementHead",
        channels=256,
        hidden=[256, 256, 256],
        bilateral=(0.25, 0.4, 0.08),
        threshold=0.3,
        opening="cross",
        closing="cross",
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=1.0),
    ),
    test_cfg=dict(refined_nms=dict(iou_threshold=0.95)),
)
