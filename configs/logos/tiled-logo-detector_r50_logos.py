# Tests on nine half-overlapping tiles and on the whole image, with the weights of its base.
_base_ = "./logo-detector_r50_logos.py"

model = dict(
    type="TiledDetector",
    detector="LogoDetector",
    tiling=dict(
        size=0.5,
        relative=True,
        overlap=0.5,
        whole=True,
        pipeline=_base_.test_pipeline,
        iou_threshold=0.5,
        max_per_img=100,
    ),
)
test_dataloader = dict(dataset=dict(pipeline=[_base_.test_pipeline[0], _base_.test_pipeline[-1]]))
_base_.tta_pipeline[1].transforms.pop(0)  # only the tiles are resized
