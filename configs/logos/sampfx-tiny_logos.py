# Step 1 of a logo detector that trains in minutes on a CPU: the default model learns boxes. It
# keeps S8 and S16, because a quarter of these logos is under 55 pixels.
_base_ = "../sampfx/sampfx-tiny_coarse_coco-subset.py"

load_from = "sampfx://sampfx-tiny"
model = dict(
    window_head=dict(sampler=dict(positives=16, best=12, others=4)),
    test_cfg=dict(windows=100, max_per_img=100),
)

boxes = dict(
    _delete_=True,
    type="ProposalDataset",
    data_root="{{$SAMPFX_LOGOS_ROOT:data/logos}}",
    data_prefix=dict(img="images"),
    shapes="boxes",
)
resize = dict(type="Resize", scale=(512, 512), keep_ratio=True)
train_pipeline = [*_base_.train_pipeline[:2], resize, dict(type="PackDetInputs")]
test_pipeline = [_base_.test_pipeline[0], resize, _base_.test_pipeline[-1]]
train_dataloader = dict(
    batch_size=1, dataset=dict(**boxes, ann_file="train.json", pipeline=train_pipeline)
)
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(
    dataset=dict(**boxes, ann_file="test.json", test_mode=True, pipeline=test_pipeline)
)
test_evaluator = dict(budgets=[1, 10, 100])

steps = 600
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(accumulative_counts=1, optimizer=dict(lr=1.2e-3))
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.1, end=20),
    dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02, end=steps),
]
