import runpy
import sys
from unittest.mock import patch

import torch
from mmdet.datasets import CocoDataset
from skimage import data

import sampfx.plugin  # noqa: F401
from sampfx.models.serving.mmdet_model import MmdetBackend


def test_the_converted_detr_finds_the_astronaut(repo_root, tmp_path):
    checkpoint = tmp_path / "detr.safetensors"
    with patch.object(sys, "argv", ["convert_detr.py", str(checkpoint)]):
        runpy.run_path(str(repo_root / "tools/convert_detr.py"), run_name="__main__")
    config = repo_root / "configs/mixing/detr_r50_refined_coco.py"
    backend = MmdetBackend(config, checkpoint, "cpu", {})
    prepared = backend.prepare(data.astronaut(), scale=0.75)

    with torch.no_grad():
        (sample,) = backend.model.test_step({name: [value] for name, value in prepared.items()})

    best = sample.pred_instances[0]
    assert CocoDataset.METAINFO["classes"][best.labels] == "person" and best.scores > 0.95
    face, flag = best.masks[0, 120, 220], best.masks[0, 100, 50]
    assert face and not flag
