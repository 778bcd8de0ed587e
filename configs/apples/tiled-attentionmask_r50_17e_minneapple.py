# 24 tiles of a third of the width by a quarter of the height, each enlarged to the input size.
_base_ = "./attentionmask_r50_8-128_17e_minneapple.py"

tiles = dict(size=(1 / 3, 1 / 4), relative=True, overlap=1 / 3)
model = dict(
    type="TiledDetector",
    detector="AttentionMask",
    tiling=dict(**tiles, pipeline=_base_.test_pipeline, whole=False, max_per_img=100),
)

load = _base_.train_pipeline[0]
_base_.train_dataloader.dataset.pipeline = [
    load,
    dict(type="RandomTile", **tiles),
    *_base_.train_pipeline[1:],
]
# An epoch draws as many tiles as the photographs have.
train_dataloader = dict(
    dataset=dict(
        _delete_=True, type="RepeatDataset", times=24, dataset=_base_.train_dataloader.dataset
    )
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=[load, _base_.test_pipeline[-1]]))
optim_wrapper = dict(optimizer=dict(lr=7e-4))  # 7e-5 on the backbone
default_hooks = dict(level_check=dict(stop_below=0.25))
_base_.tta_pipeline[1].transforms.pop(0)  # only the tiles are resized
