# The default model's pyramid, SOAM and window head, on the frozen encoder of SAM 2.1-tiny.
model = dict(
    type="AttentionMask",
    levels=[8, 16, 32, 64, 128],
    mixed_precision=True,
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(
        type="FrozenBackbone",
        backbone=dict(
            type="SAM2Encoder",
            repo="facebook/sam2.1-hiera-tiny",
            revision="de431c4043854a71d8101e17995dfe596bf101a5",
        ),
        cache_dir="{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}",
    ),
    neck=dict(type="LightPyramid", in_channels=[32, 64, 256, 256]),
    soam_head=dict(
        type="AdaptiveSOAMHead",
        # Among some eighty objects an image, the few large ones would hardly count.
        large_weight=3,
        assigner=dict(type="AlignedCellAssigner", fit=(2, 18)),
        loss_bbox=dict(loss_weight=3.0),
    ),
    window_head=dict(
        type="DynamicWindowHead",
        kinds=True,
        object_scores=True,
        assigner=dict(type="IoUWindowAssigner", tie=0.1),
        sampler=dict(
            type="ObjectBalancedSampler",
            positives=44,
            prompts=3,
            alternatives=4,
            model_label_weight=0.6,
            large_weight=2,
        ),
    ),
    train_cfg=dict(windows=200),
    test_cfg=dict(windows=1200, max_per_img=1000, nms=dict(sigma=0.5)),
)
