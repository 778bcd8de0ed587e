# The default model, with a short training. sampfx-tiny_long.py has the full one.
_base_ = "./sampfx-tiny_coarse_coco-subset.py"

model = dict(
    whole_head=dict(type="WholeImageHead", in_channels=_base_.model.neck.in_channels),
    outline_head=dict(type="OutlineHead"),
    window_head=dict(novelty=0.35, attention_power=0.5, second_looks=150),
    test_cfg=dict(
        copy_iou=0.85,
        size_power=0.15,
        windows_per_mask=3,
        window_growth=0.4,
        alternatives=60,
        zoom=2,
        outlines=300,
        despeckle=True,
        nms=dict(sigma=1.5),
    ),
)
