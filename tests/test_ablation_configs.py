"""Every row of configs/ablations, narrowed and on one small generated image."""

import copy
import functools
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import DefaultScope
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from safetensors.torch import load_file

from sampfx.apis.ablation.plan import plan_rows
from sampfx.apis.shipped_models import find_model
from sampfx.io.images.label_maps import write_label_map

ABLATIONS = Path(__file__).parent.parent / "configs/ablations"
ROWS = sorted(ABLATIONS.glob("[!_]*/*.py"))
SIDE = 96


@pytest.fixture(scope="module")
def work_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablations")
    squares = np.arange(64).reshape(8, 8).repeat(SIDE // 8, 0).repeat(SIDE // 8, 1)
    for method in ("ers", "nc", "ssn", "seal", "spxfcn", "lns"):
        for count in (80, 40, 20, 10, 5):
            write_label_map(squares, folder / f"maps/{method}/{count}/shapes-0-0.png")
    with pytest.MonkeyPatch.context() as patch, DefaultScope.overwrite_default_scope("mmdet"):
        patch.setenv("SAMPFX_LABEL_MAPS", str(folder / "maps"))
        patch.delenv("SAMPFX_ABLATION_SETUP", raising=False)
        yield folder


def narrow_model(config):
    """The fields that the rows vary stay as they are, apart from the counts."""
    model = copy.deepcopy(config.model)
    if model.type != "DeepFH":
        model.backbone.update(base_channels=4, stem_channels=4, init_cfg=None)
        model.neck.update(in_channels=[width // 16 for width in model.neck.in_channels], channels=4)
        model.window_head.update(channels=2, objectness_widths=(8, 8), mask_width=8, loss_size=40)
        model.test_cfg.update(windows=20, max_per_img=5)
        if model.neck.type == "StemPyramid":
            model.neck.stem_channels = 4
    if "superpixels" in model:
        model.superpixels.counts = [count // 100 for count in model.superpixels.counts]
        model.refinement_head.channels = 4
    torch.manual_seed(0)
    return MODELS.build(model)


def batch_of(dataloader):
    pipeline = copy.deepcopy(dataloader.dataset.pipeline)
    for step in pipeline:
        if "scale" in step:
            step["scale"] = (192, 192)
    shapes = {"type": "ShapesDataset", "size": (SIDE, SIDE), "object_sizes": (36, 60), "length": 1}
    np.random.seed(0)
    return pseudo_collate([DATASETS.build({**shapes, "pipeline": pipeline})[0]])


def take_step(training):
    for earlier in training.after:
        take_step(earlier)
    if training.checkpoint.exists():
        return
    model = narrow_model(training.config)
    optimiser = build_optim_wrapper(model, training.config.optim_wrapper)
    before = [parameter.detach().clone() for parameter in model.parameters()]

    losses = model.train().train_step(batch_of(training.config.train_dataloader), optimiser)

    assert all(0 < loss < np.inf for name, loss in losses.items() if "loss" in name), losses
    assert not all(map(torch.equal, before, model.parameters()))
    training.folder.mkdir(parents=True)
    torch.save(model.state_dict(), training.checkpoint)


@functools.cache
def row_of(path, work_dir):
    return plan_rows([path], work_dir)[0]


@pytest.mark.parametrize("path", ROWS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_row_takes_a_training_step_and_tests_its_weights(path, work_dir):
    if "seeds" in path.stem and not hasattr(cv2, "ximgproc"):
        pytest.skip("SEEDS needs opencv-contrib-python")
    row = row_of(path, work_dir)
    take_step(row.training)
    if row.folder.exists():  # the same row of another table
        return

    model = narrow_model(row.config)
    model.load_state_dict(torch.load(row.training.checkpoint))
    with torch.no_grad():
        (sample,) = model.eval().test_step(batch_of(row.config.test_dataloader))

    assert (sample.pred_instances.masks.height, sample.pred_instances.masks.width) == (SIDE, SIDE)
    row.folder.mkdir(parents=True)


@pytest.mark.parametrize("table", sorted({path.parent.name for path in ROWS}))
def test_the_rows_of_a_table_differ_and_only_post_processing_shares_a_training(table, work_dir):
    rows = [row_of(path, work_dir) for path in ROWS if path.parent.name == table]
    assert len({row.folder for row in rows}) == len(rows)
    trainings = {row.training.folder for row in rows}
    assert len(trainings) == (1 if table == "table5_10" else len(rows))


@pytest.mark.parametrize("name", ["4_5/2_fastmask", "4_5/3_8-192", "4_2/1_split", "5_9/2_etps"])
def test_the_small_set_up_starts_from_the_shipped_weights(name, work_dir, monkeypatch):
    monkeypatch.setenv("SAMPFX_ABLATION_SETUP", "small")
    (row,) = plan_rows([ABLATIONS / f"table{name}.py"], work_dir)
    model = MODELS.build(row.training.config.model)

    model.init_weights()

    shipped = load_file(find_model("attentionmask-r34")[1])
    for key, weight in model.state_dict().items():
        if key.startswith(("neck.", "window_head.")):
            assert torch.equal(weight, shipped[key].float()), key
