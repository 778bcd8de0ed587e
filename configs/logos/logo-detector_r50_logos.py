# Step 2 of the thesis' detector: the classifier learns, and its checkpoint holds both parts.
_base_ = ["./attentionmask_r50_24-128_17e_logos.py", "../_base_/datasets/logos.py"]

model = dict(
    type="LogoDetector",
    proposer="AttentionMask",
    proposer_checkpoint="work_dirs/attentionmask_r50_24-128_17e_logos/epoch_17.pth",
    classifier=dict(type="LogoClassifier", num_classes=len(_base_.logo_classes)),
)

train_pipeline = [
    _base_.train_pipeline[0],
    dict(type="LoadAnnotations"),
    *_base_.train_pipeline[2:],
]
train_dataloader = dict(
    batch_size=8, dataset=dict(**_base_.logos, ann_file="train.json", pipeline=train_pipeline)
)
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(
    dataset=dict(
        **_base_.logos, ann_file="test.json", test_mode=True, pipeline=_base_.test_pipeline
    )
)
test_evaluator = _base_.logo_evaluator

train_cfg = dict(max_epochs=50)
optim_wrapper = dict(
    _delete_=True, type="BFloat16OptimWrapper", optimizer=dict(type="AdamW", lr=1e-3)
)
auto_scale_lr = dict(enable=False, base_batch_size=8)
param_scheduler = [dict(type="CosineAnnealingLR")]
