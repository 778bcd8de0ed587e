"""Exported proposals stay on their objects, in every pipeline that we show or ship."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from mmdet.registry import DATASETS
from mmdet.structures.bbox import get_box_tensor
from mmengine import Config, DefaultScope
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.apis.export import export
from sampfx.errors import InputError

ROOT = Path(__file__).parents[2]
CONFIGS = [
    path
    for path in sorted(ROOT.glob("configs/**/*.py"))
    if "proposal_file" in path.read_text() or "exported" in path.stem
]
BOXES = [[4, 6, 20, 10], [30, 20, 12, 16]]
LOAD = [dict(type="LoadImageFromFile"), dict(type="LoadProposals"), dict(type="LoadAnnotations")]
RESIZE, FLIP = dict(type="Resize", scale=(160, 100)), dict(type="RandomFlip", prob=1.0)
PACK = dict(type="PackDetInputs")


def broadcast(*transforms):
    return dict(type="ProposalBroadcaster", transforms=list(transforms))


@pytest.fixture
def samples(tmp_path):
    """Draws from a data set whose exported proposals are its true boxes."""
    (tmp_path / "images").mkdir()
    Image.new("RGB", (80, 50)).save(tmp_path / "images/a.png")
    objects = [
        dict(id=n, image_id=1, category_id=1, bbox=[x, y, w, h], area=w * h, score=1 - n / 10)
        | dict(segmentation=[[x, y, x + w, y, x + w, y + h, x, y + h]])
        for n, (x, y, w, h) in enumerate(BOXES)
    ]
    images = [dict(id=1, file_name="a.png", height=50, width=80)]
    truth = dict(images=images, annotations=objects, categories=[dict(id=1, name="person")])
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps(objects))
    export(tmp_path / "results.json", "mmdet", tmp_path, annotations=tmp_path / "truth.json")

    def draw(pipeline, kind="CocoDataset"):
        files = dict(ann_file="truth.json", proposal_file="proposals.pkl", data_root=str(tmp_path))
        settings = dict(type=kind, **files, data_prefix=dict(img="images"), pipeline=pipeline)
        np.random.seed(0)
        with DefaultScope.overwrite_default_scope("mmdet"):
            dataset = DATASETS.build(settings)
        return [dataset[0]["data_samples"] for _ in range(6)]

    return draw


def assert_on_their_objects(samples):
    for sample in samples:
        truth = get_box_tensor(sample.gt_instances.bboxes)
        assert len(truth) == len(BOXES)
        np.testing.assert_allclose(sample.proposals.bboxes, truth, atol=1)


def test_the_manuals_recipe(samples):
    (recipe,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/export.md").read_text())
    exec(recipe, config := {})
    drawn = samples(config["train_dataloader"]["dataset"]["pipeline"])
    assert {sample.flip for sample in drawn} == {True, False} and drawn[0].scale_factor != (1, 1)
    assert_on_their_objects(drawn)


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_shipped_config(samples, path):
    config = Config.fromfile(path)
    train, test = config.train_dataloader.dataset, config.test_dataloader.dataset
    assert_on_their_objects(samples(train.pipeline, train.type))
    for sample in samples(test.pipeline, test.type):
        boxes = sample.proposals.bboxes.numpy() / np.tile(sample.scale_factor, 2)
        np.testing.assert_allclose(boxes, [[x, y, x + w, y + h] for x, y, w, h in BOXES], atol=0.01)


@pytest.mark.parametrize(
    "steps",
    [
        [*LOAD, RESIZE],
        [*LOAD, FLIP],
        [*LOAD, broadcast(RESIZE), FLIP],
        [*LOAD, FLIP, broadcast(RESIZE)],
        [LOAD[0], RESIZE, *LOAD[1:]],
        [*LOAD, dict(type="Expand", prob=1, ratio_range=(2, 2))],
    ],
)
def test_a_pipeline_that_leaves_them_behind_is_refused(samples, steps):
    with pytest.raises(InputError, match="ProposalBroadcaster"):
        samples([*steps, PACK])


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [broadcast(RESIZE), broadcast(FLIP)],
        [broadcast(RESIZE), dict(type="Pad", size_divisor=64), dict(type="PhotoMetricDistortion")],
    ],
)
def test_steps_that_move_nothing_need_no_broadcaster(samples, steps):
    assert_on_their_objects(samples([*LOAD, *steps, PACK]))
