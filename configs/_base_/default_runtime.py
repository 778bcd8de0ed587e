default_scope = "mmdet"
custom_imports = dict(imports=["sampfx.plugin"])
runner_type = "SampfxRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=2),
    level_check=dict(type="LevelCheckHook"),
    split_check=dict(type="SplitCheckHook"),
    visualization=dict(type="DetVisualizationHook"),
)
visualizer = dict(type="ProposalVisualizer", vis_backends=[dict(type="LocalVisBackend")])
log_processor = dict(window_size=50, by_epoch=True)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
load_from = None
resume = False
