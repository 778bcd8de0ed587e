# The same detector goes on for as long as the routes that start from it.
_base_ = "./mask-rcnn.py"

steps = 200
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=7e-4))
default_hooks = dict(checkpoint=dict(interval=steps))
