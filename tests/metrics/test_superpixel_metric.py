import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS, METRICS
from mmengine.evaluator import Evaluator
from mmengine.registry import DefaultScope
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.io.images.label_maps import write_label_map

HALVES = np.tile(np.repeat([0, 300], 5), (4, 1))


def test_dataset_and_metric_on_a_folder_of_label_maps(tmp_path):
    for folder in ("images", "truth"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (10, 4), (9, 0, 0)).save(tmp_path / "images/a.png")
    write_label_map(HALVES, tmp_path / "truth/a-0.png")
    write_label_map(HALVES * 0, tmp_path / "truth/a-1.png")
    pipeline = [
        {"type": "LoadSegmentation"},
        {"type": "RandomFlip", "prob": 1.0},
        {"type": "PackDetInputs"},
    ]
    paths = {"data_root": str(tmp_path), "ann_file": "truth", "data_prefix": {"img": "images"}}
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build({"type": "SegmentationDataset", "pipeline": pipeline, **paths})
    np.random.seed(0)
    items = [dataset[0] for _ in range(8)]
    assert items[0]["inputs"][:, 0, 0].tolist() == [0, 0, 9]
    assert {item["data_samples"].gt_sem_seg.sem_seg[0, 0, 0].item() for item in items} == {0, 300}

    folders = {"ann_file": tmp_path / "truth", "img_folder": tmp_path / "images"}
    evaluator = Evaluator(METRICS.build({"type": "SuperpixelMetric", "counts": [2, 3], **folders}))
    sample = items[0]["data_samples"]
    thirds = np.tile(np.repeat([0, 1, 2], [2, 2, 6]), (4, 1))
    sample.pred_superpixels = torch.from_numpy(np.stack([HALVES, thirds]))
    evaluator.process([sample])
    scores = evaluator.evaluate(1)
    found = [scores[f"superpixels/{name}"] for name in ("BR@2", "BR@3", "BR", "UE@3", "OE@2")]
    assert found == pytest.approx([1, 0.5, 0.75, 0.2, 0.5])
