# AttentionMask 8-128, the thesis' standard. Each part's class lists its further fields.
model = dict(
    type="AttentionMask",
    levels=[8, 16, 24, 32, 48, 64, 96, 128],
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
    backbone=dict(
        type="BranchedResNet",
        depth=50,
        norm_cfg=dict(type="BN", requires_grad=False),
        norm_eval=True,
        init_cfg=dict(
            type="Pretrained",
            checkpoint="hf://timm/resnet50.tv_in1k@78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        ),
    ),
    neck=dict(type="ResidualPyramid", in_channels=[256, 512, 1024], channels=256),
    soam_head=dict(
        type="SOAMHead",
        hidden=[128],
        assigner=dict(type="FittingSizeAssigner", fit=(4, 8)),
        sampler=dict(type="NegativeCellSampler", negatives_per_positive=3),
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=0.25),
    ),
    window_head=dict(
        type="WindowHead",
        channels=128,
        mask_size=40,
        objectness_positives=32,
        assigner=dict(type="CentredWindowAssigner", fit=(4, 8), centre_tolerance=1.25),
        sampler=dict(type="NearMissSampler", positives=64, near_misses=32, background=16),
        loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=0.5),
        loss_foreground=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=1.25),
        loss_mask=dict(type="CrossEntropyLoss", use_sigmoid=True, loss_weight=1.25),
    ),
    test_cfg=dict(windows=1000, max_per_img=1000, mask_threshold=0.5),
)
