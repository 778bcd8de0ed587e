"""A small stock Mask R-CNN goes from two ranks through --resume and the export to mmdet's tools."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import mmdet
import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer, init_detector
from PIL import Image

import sampfx.plugin  # noqa: F401
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, read_weights

pytestmark = pytest.mark.skipif(not READS_TRAINING_CHECKPOINTS, reason="needs torch 2.6")

CONFIG = """
_base_ = ["mmdet::_base_/models/mask-rcnn_r50_fpn.py", "mmdet::_base_/default_runtime.py"]
custom_imports = dict(imports=["sampfx.plugin"])
model = dict(
    backbone=dict(depth=18, base_channels=4, frozen_stages=-1, init_cfg=None),
    neck=dict(in_channels=[4, 8, 16, 32], out_channels=8),
    rpn_head=dict(in_channels=8, feat_channels=8),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=8),
        bbox_head=dict(in_channels=8, fc_out_channels=8, num_classes=1),
        mask_roi_extractor=dict(out_channels=8),
        mask_head=dict(in_channels=8, conv_out_channels=8, num_classes=1),
    ),
    train_cfg=dict(rpn_proposal=dict(max_per_img=20)),
    test_cfg=dict(rpn=dict(max_per_img=20), rcnn=dict(max_per_img=3)),
)
meta_keys = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")
dataset = dict(
    type="CocoDataset",
    data_root=ROOT,
    ann_file="boxes.json",
    data_prefix=dict(img=""),
    metainfo=dict(classes=("box",), palette=[(255, 0, 0)]),
    pipeline=[
        dict(type="LoadImageFromFile"),
        dict(type="Resize", scale=(64, 64)),
        dict(type="LoadAnnotations", with_mask=True),
        dict(type="PackDetInputs", meta_keys=meta_keys),
    ],
)
train_dataloader = dict(batch_size=1, sampler=dict(type="DefaultSampler"), dataset=dataset)
val_dataloader = test_dataloader = train_dataloader
val_evaluator = test_evaluator = dict(type="CocoMetric", ann_file=ROOT + "/boxes.json")
train_cfg = dict(by_epoch=True, max_epochs=1)
val_cfg = test_cfg = dict()
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=0.001))
param_scheduler = dict(type="MultiStepLR", milestones=[1])
custom_hooks = [dict(type="EMAHook", momentum=0.5)]
work_dir = ROOT + "/run"
"""


def run_here(script, *arguments):
    """Run a script in this process, which has imported mmdet already."""
    with patch.object(sys, "argv", [str(script), *map(str, arguments)]), patch.dict(os.environ):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            return stop.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripts")
    image = np.zeros((64, 64, 3), np.uint8)
    image[8:40, 8:40] = 255
    Image.fromarray(image).save(folder / "box.png")
    box = {"category_id": 1, "bbox": [8, 8, 32, 32], "area": 1024, "iscrowd": 0}
    box["segmentation"] = [[8, 8, 40, 8, 40, 40, 8, 40]]
    annotations = {
        "images": [{"id": i, "file_name": "box.png", "height": 64, "width": 64} for i in range(4)],
        "annotations": [{"id": i + 1, "image_id": i, **box} for i in range(4)],
        "categories": [{"id": 1, "name": "box"}],
    }
    (folder / "boxes.json").write_text(json.dumps(annotations))
    (folder / "config.py").write_text(CONFIG.replace("ROOT", repr(str(folder))))
    return folder


@pytest.fixture(scope="module")
def two_ranks(folder, repo_root):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = {**os.environ, "PYTHON": sys.executable, "PORT": str(port), "CUDA_VISIBLE_DEVICES": ""}
    env["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [repo_root / "tools/dist_train.sh", folder / "config.py", "2"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-5000:]
    return done.stdout


@pytest.fixture(scope="module")
def exported(folder, two_ranks, repo_root):
    path = folder / "model.safetensors"
    assert run_here(repo_root / "tools/export_weights.py", folder / "run/epoch_1.pth", path) == 0
    return path


def test_two_ranks_share_an_epoch_on_the_cpu(folder, two_ranks):
    assert "coco/bbox_mAP" in two_ranks
    assert read_weights(folder / "run/epoch_1.pth")["meta"]["iter"] == 2


def test_mmdets_own_script_resumes(folder, two_ranks):
    script = Path(mmdet.__file__).parent / ".mim/tools/train.py"
    run_here(script, folder / "config.py", "--resume", "--cfg-options", "train_cfg.max_epochs=2")
    resumed = read_weights(folder / "run/epoch_2.pth")
    assert resumed["meta"]["iter"] == resumed["optimizer"]["state"][0]["step"] == 2 + 4


def test_the_export_holds_the_averaged_weights_and_no_training_state(folder, exported):
    ours, original = read_weights(exported), read_weights(folder / "run/epoch_1.pth")
    torch.testing.assert_close(ours["state_dict"], original["state_dict"], rtol=0, atol=0)
    name = "rpn_head.rpn_cls.bias"
    assert not torch.equal(ours["state_dict"][name], original["ema_state_dict"][f"module.{name}"])
    assert set(ours["meta"]) == {"dataset_meta", "cfg", "epoch", "iter", "seed"}


def test_the_export_takes_another_config(folder, exported, repo_root):
    (folder / "other.py").write_text("model = dict(type='Other')")
    target = folder / "other.safetensors"
    options = ["--float16", "--config", folder / "other.py"]
    assert run_here(repo_root / "tools/export_weights.py", exported, target, *options) == 0
    assert "Other" in read_weights(target)["meta"]["cfg"]
    assert target.stat().st_size < exported.stat().st_size


def test_the_export_names_a_missing_checkpoint(tmp_path, repo_root, capsys):
    paths = tmp_path / "absent.pth", tmp_path / "w.safetensors"
    assert run_here(repo_root / "tools/export_weights.py", *paths) == 2
    assert "absent.pth" in capsys.readouterr().err


def test_our_test_script_hands_over(folder, exported, repo_root):
    run_here(
        repo_root / "tools/test.py", folder / "config.py", exported, "--work-dir", folder / "t"
    )
    (metrics,) = (folder / "t").glob("*/*.json")
    assert "coco/bbox_mAP" in json.loads(metrics.read_text())


def test_mim_tests_a_safetensors_checkpoint(folder, exported, run_python):
    pytest.importorskip("mim")
    command = ["test", "mmdet", folder / "config.py", "--checkpoint", exported]
    assert "coco/bbox_mAP" in run_python("-m", "mim", *command, cwd=folder)


def test_init_detector_gets_weights_and_classes(folder, exported):
    model = init_detector(str(folder / "config.py"), str(exported), device="cpu")
    assert model.dataset_meta["classes"] == ("box",)
    torch.testing.assert_close(model.state_dict(), read_weights(exported)["state_dict"])


def test_the_inferencer_takes_exported_weights(folder, exported):
    files = str(folder / "config.py"), str(exported)
    inferencer = DetInferencer(*files, device="cpu", show_progress=False)
    result = inferencer(str(folder / "box.png"), pred_score_thr=0, return_vis=True)
    assert result["predictions"][0]["labels"] == [0, 0, 0]
    assert result["visualization"][0].shape == (64, 64, 3)
