# The unchanged model. `sampfx convert minneapple ROOT -o ROOT/instances.json` writes the file.
_base_ = "../attentionmask/attentionmask_r50_8-128_17e_coco.py"

apples = dict(
    data_root="{{$SAMPFX_MINNEAPPLE_ROOT:data/minneapple/detection/train}}",
    ann_file="instances.json",
    data_prefix=dict(img=""),
)
shares = dict(validation=40 / 670, holdout=30 / 670)  # the thesis' numbers of photographs
train_dataloader = dict(dataset=dict(**apples, split=dict(part="train", **shares)))
val_dataloader = dict(dataset=dict(**apples, split=dict(part="validation", **shares)))
test_dataloader = dict(dataset=dict(**apples, split=dict(part="holdout", **shares)))
_base_.param_scheduler[0].end = 100  # the warm-up: on eight GPUs an epoch has 38 steps
val_evaluator = test_evaluator = dict(
    budgets=[10, 100], size_ranges=dict(xs=(0, 22.5**2), s=(22.5**2, 32**2), m=(32**2, 96**2))
)
model = dict(test_cfg=dict(max_per_img=100))
# It is the baseline because its levels miss most apples.
default_hooks = dict(level_check=dict(stop_below=0))
