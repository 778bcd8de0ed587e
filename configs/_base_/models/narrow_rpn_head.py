# AttentionMask in place of the RPN, for the small detectors of configs/mixing.
narrow_rpn_head = dict(
    type="AttentionMaskRPNHead",
    in_channels=64,
    levels=[8, 16, 32, 64],
    channels=48,
    fine_channels=16,
    soam_head=dict(channels=48),
    window_head=dict(channels=32, blocks=1, mask_size=20),
)
