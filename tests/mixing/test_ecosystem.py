"""MMDetection's own tools on one of our models."""

import json
import pickle
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from mmdet.apis import DetInferencer, inference_detector, init_detector
from PIL import Image

from sampfx.datasets.lazy_masks import as_compact
from sampfx.io.annotations import read_annotations
from sampfx.io.images import read_image
from sampfx.resources import weights_folder
from sampfx.structures.masks import CompactMasks

CONFIG = """
_base_ = "sampfx::quick/sampfx_shapes.py"
files = dict(data_root="{coco}", ann_file="shapes.json", data_prefix=dict(img="images"))
dataset = dict(_delete_=True, type="ProposalDataset", **files)
train_dataloader = dict(dataset=dict(**dataset, pipeline=_base_.train_dataloader.dataset.pipeline))
val_dataloader = dict(dataset=dict(**dataset, pipeline=[_base_.load, _base_.pack]))
test_dataloader = val_dataloader
model = dict(test_cfg=dict(windows=10, max_per_img=5))
train_cfg = dict(max_iters=3, val_interval=3)
default_hooks = dict(
    logger=dict(interval=1), visualization=dict(score_thr=0), split_check=dict(enable=False)
)
visualizer = dict(vis_backends=[dict(type=name) for name in {backends}])
log_level = "ERROR"
work_dir = "{folder}/run"
"""
DEFAULT = """
_base_ = "sampfx::sampfx/sampfx-tiny.py"
_base_.model.test_cfg = dict(windows=10, max_per_img=10)
files = dict(data_root="{coco}", ann_file="shapes.json", data_prefix=dict(img="images"))
dataset = dict(files, pipeline=[_base_.test_pipeline[0], _base_.test_pipeline[-1]])
val_dataloader = dict(num_workers=0, persistent_workers=False, dataset=dataset)
"""


def is_drawn_on(picture, photograph):
    drawn, plain = np.asarray(Image.open(picture).convert("RGB")), read_image(photograph)
    return (drawn[:, -plain.shape[1] :] != plain).any()


@pytest.fixture(scope="module")
def trained(tmp_path_factory, coco, run_tool):
    """A config and its checkpoint."""
    folder = tmp_path_factory.mktemp("ecosystem")
    backends = ["LocalVisBackend"] + ["TensorboardVisBackend"] * bool(find_spec("tensorboard"))
    (folder / "ours.py").write_text(CONFIG.format(coco=coco, folder=folder, backends=backends))
    run_tool("train.py", folder / "ours.py")
    return folder / "ours.py", folder / "run/iter_3.pth"


def test_the_inferencer_writes_json_and_pictures(trained, coco, tmp_path):
    inferencer = DetInferencer(*map(str, trained), device="cpu", show_progress=False)

    inferencer(str(coco / "images"), out_dir=str(tmp_path), no_save_pred=False, pred_score_thr=0)

    found = json.loads((tmp_path / "preds/1.json").read_text())
    assert CompactMasks.from_rles(found["masks"], 72, 96).boxes.tolist() == found["bboxes"]
    assert is_drawn_on(tmp_path / "vis/1.png", coco / "images/1.png")


def test_inference_takes_a_file_or_an_array(trained, coco):
    model, path = init_detector(*map(str, trained), device="cpu"), coco / "images/0.png"

    results = [
        inference_detector(model, x) for x in (str(path), read_image(path)[..., ::-1].copy())
    ]

    from_file, from_array = (as_compact(item.pred_instances.masks).to_rles() for item in results)
    assert from_file and from_file == from_array and model.dataset_meta["classes"] == ("object",)


def test_the_test_script_draws_and_dumps_for_analyze_results(
    run_tool, trained, coco, tmp_path, quiet_runner
):
    run_tool("test.py", *trained, "--show-dir", tmp_path / "shown", "--out", tmp_path / "all.pkl")

    assert is_drawn_on(tmp_path / "shown/0.png", coco / "images/0.png")
    found = pickle.loads((tmp_path / "all.pkl").read_bytes())[0]["pred_instances"]
    assert len(CompactMasks.from_rles(found["masks"], 72, 96)) == len(found["scores"]) > 0
    truth = read_annotations(coco / "shapes.json").images[0].masks().to_dense().any(0)
    left = np.asarray(Image.open(tmp_path / "shown/0.png").convert("RGB"))[:, :96]
    is_drawn = (left != read_image(coco / "images/0.png")).any(2)
    assert is_drawn[truth].mean() > 0.9 > is_drawn[~truth].mean()

    run_tool("analysis_tools/analyze_results.py", trained[0], tmp_path / "all.pkl", tmp_path)

    assert [len([*tmp_path.glob(f"{kind}/*.png")]) for kind in ("good", "bad")] == [1, 1]


def test_tta_merges_mirrored_and_enlarged_views(run_tool, trained, tmp_path, quiet_runner):
    def masks(*options):
        run_tool("test.py", *trained, "--out", tmp_path / "all.pkl", *options)
        found = pickle.loads((tmp_path / "all.pkl").read_bytes())[0]["pred_instances"]
        masks = CompactMasks.from_rles(found["masks"], 72, 96)
        assert masks.boxes.tolist() == found["bboxes"].tolist()
        return masks

    plain, merged = masks(), masks("--tta")

    assert len(merged) > len(plain) and plain.iou(merged).max(1).min() > 0.7
    assert np.triu(merged.iou(merged), 1).max() <= 0.7


def test_get_flops_counts_the_default_model(run_tool, coco, tmp_path, capsys):
    (tmp_path / "default.py").write_text(DEFAULT.format(coco=coco))
    run_tool("analysis_tools/get_flops.py", tmp_path / "default.py", "--num-images", 1)
    assert re.search(r"Flops: [1-9][\d.]*G\nParams: [1-9][\d.]*M", capsys.readouterr().out)


def test_browse_dataset_draws_the_labels(run_tool, trained, coco, tmp_path):
    options = "--cfg-options", "train_dataloader.dataset.pipeline.2.prob=0.0"
    run_tool(
        "analysis_tools/browse_dataset.py",
        trained[0],
        "--not-show",
        "--output-dir",
        tmp_path,
        *options,
    )
    assert is_drawn_on(tmp_path / "0.png", coco / "images/0.png")


def test_browse_dataset_draws_the_outlines_of_a_segmentation(run_tool, coco, tmp_path, repo_root):
    files = {"data_root": coco, "ann_file": "shapes.json", "data_prefix.img": "images"}
    options = [f"train_dataloader.dataset.{field}={value}" for field, value in files.items()]
    config = repo_root / "configs/deepfh/deepfh_20k_bsds.py"
    shown = "--not-show", "--output-dir", tmp_path, "--cfg-options", *options
    run_tool("analysis_tools/browse_dataset.py", config, *shown)
    assert (read_image(tmp_path / "0.png") == (255, 255, 0)).all(2).any()


def test_analyze_logs_plots_a_loss(run_tool, trained, tmp_path):
    pytest.importorskip("seaborn")
    log = min(trained[0].parent.glob("run/*/vis_data/scalars.json"))
    options = "--keys", "loss_mask", "--backend", "agg", "--out", tmp_path / "curve.png"
    run_tool("analysis_tools/analyze_logs.py", "plot_curve", log, *options)
    assert (tmp_path / "curve.png").stat().st_size


def test_tensorboard_gets_losses_and_recall(trained):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    log = min(trained[0].parent.glob("run/*/vis_data/events.*"))
    tags = events.EventAccumulator(str(log)).Reload().Tags()["scalars"]
    assert {"loss_superpixels", "proposals/AR@100"} <= set(tags)


def test_the_model_index_lists_files_that_exist(repo_root):
    index = pytest.importorskip("modelindex").load(str(repo_root / "model-index.yml"))
    assert {"sampfx-tiny", "sampfx-refiner"} <= {model.name for model in index.models}
    for model in index.models:
        assert (repo_root / model.config).is_file()
        assert model.in_collection in [collection.name for collection in index.collections]
        assert not model.weights or (weights_folder() / Path(model.weights).name).is_file()
