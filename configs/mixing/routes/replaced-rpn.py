# Its new head needs more steps than the other routes.
_base_ = "./longer.py"

model = dict(
    rpn_head=dict(
        _delete_=True,
        type="AttentionMaskRPNHead",
        in_channels=64,
        levels=[8, 16, 32, 64],
        channels=48,
        fine_channels=16,
        soam_head=dict(channels=48),
        window_head=dict(channels=32, blocks=1, mask_size=20, samples=(24, 8, 4)),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=128)),
    test_cfg=dict(rpn=dict(nms_pre=600)),
)

steps = 300
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(rpn_head=dict(lr_mult=5))))
train_cfg = dict(max_iters=steps)
default_hooks = dict(checkpoint=dict(interval=steps))
