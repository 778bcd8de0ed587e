# Its new head needs more steps than the other routes.
_base_ = ["./longer.py", "../../_base_/models/narrow_rpn_head.py"]

_base_.narrow_rpn_head.window_head.sampler = dict(positives=24, best=8, others=4)
model = dict(
    rpn_head=dict(_base_.narrow_rpn_head, _delete_=True),
    train_cfg=dict(rpn_proposal=dict(nms_pre=128)),
    test_cfg=dict(rpn=dict(nms_pre=600)),
)

steps = 300
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(rpn_head=dict(lr_mult=5))))
train_cfg = dict(max_iters=steps)
default_hooks = dict(checkpoint=dict(interval=steps))
