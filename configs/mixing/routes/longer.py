# The baseline: the same detector trains on, as it does under each route.
_base_ = "./mask-rcnn.py"

steps = 120
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=7e-4))
default_hooks = dict(checkpoint=dict(interval=steps))
