from mmdet.datasets import get_loading_pipeline

import sampfx.plugin  # noqa: F401


def test_a_pipeline_that_mmdet_knows_keeps_its_steps():
    steps = [{"type": "mmengine.LoadImageFromFile"}, {"type": "LoadPanopticAnnotations"}]
    assert get_loading_pipeline([*steps, {"type": "RandomFlip"}]) == steps


def test_the_pipeline_of_a_wrapping_data_set_gets_loaders():
    steps = get_loading_pipeline([{"type": "RandomFlip"}])
    assert [step["type"] for step in steps] == ["LoadImageFromFile", "LoadAnnotations"]
