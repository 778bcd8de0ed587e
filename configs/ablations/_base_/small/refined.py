# Minutes on one core: a new refinement learns on the coarse masks of attentionmask-r34. Every
# superpixel method runs with its default parameters, at the papers' counts.
_base_ = [
    "../../../superpixel_attentionmask/attentionmask-r34.py",
    "../../../_base_/superpixels/fh.py",
]

shipped = dict(type="Pretrained", checkpoint="sampfx://attentionmask-r34")
load_from = None
model = dict(
    backbone=dict(cache_in_eval=True),
    neck=dict(init_cfg=dict(shipped, prefix="neck.")),
    soam_head=dict(init_cfg=dict(shipped, prefix="soam_head.")),
    window_head=dict(init_cfg=dict(shipped, prefix="window_head.", _delete_=True)),
    superpixels=dict(_delete_=True, method="fh", counts=_base_.fh_superpixels.counts),
    test_cfg=dict(keep_superpixels=True, zoom=1),
)
train_dataloader = dict(dataset=dict(model_labels=None))
val_dataloader = val_evaluator = val_cfg = None
test_evaluator = dict(boundaries=True)

steps = 200
train_cfg = dict(max_iters=steps)
