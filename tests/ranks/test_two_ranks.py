"""Our detectors and `sampfx propose` on two gloo ranks. `session.py` does the work, once."""

import json
import math
import sys
from pathlib import Path

import cv2
import pytest
import torch
from mmdet.registry import MODELS
from mmengine import Config, DefaultScope

from sampfx.datasets.shapes import ShapesDataset
from sampfx.errors import InputError
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, save_weights
from sampfx.runs.ranks import ALONE, join_ranks


@pytest.fixture(scope="module")
def folder(tmp_path_factory, repo_root, run_python):
    if not READS_TRAINING_CHECKPOINTS:
        pytest.skip("needs torch 2.6")
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "photos").mkdir()
    (folder / "photos/bad.png").write_bytes(b"\x89PNG")
    images, objects = [], []
    for n, item in enumerate(ShapesDataset(5, (96, 96), (40, 64), (1, 2), pipeline=[])):
        cv2.imwrite(str(folder / f"photos/{n}.png"), item["img"])
        images.append({"id": n, "file_name": f"photos/{n}.png", "height": 96, "width": 96})
        outlines = [] if n % 2 else [shape["mask"][0].tolist() for shape in item["instances"]]
        objects += [{"image_id": n, "segmentation": [outline]} for outline in outlines]
    for part, count in (("train", 4), ("test", 5)):
        labelled = [item for item in objects if item["image_id"] < count]
        content = {"images": images[:count], "annotations": labelled}
        (folder / f"{part}.json").write_text(json.dumps(content))
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(Config.fromfile(repo_root / "configs/quick/sampfx_shapes.py").model)
    save_weights(folder / "untrained.safetensors", model.state_dict())

    loopback = "lo0" if sys.platform == "darwin" else "lo"
    env = {"GLOO_SOCKET_IFNAME": loopback, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    run_python(*torchrun, Path(__file__).with_name("session.py"), cwd=folder, env=env)
    return folder


@pytest.fixture(scope="module")
def ranks(folder):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


def results(folder, name):
    return json.loads((folder / name / "proposals.json").read_text())


@pytest.mark.parametrize("model", ["ours", "papers"])
def test_the_ranks_stay_in_step_though_one_sees_no_object(ranks, model):
    assert ranks[0][model] == ranks[1][model] and math.isfinite(sum(ranks[0][model]))


def test_a_training_on_two_ranks_resumes_to_the_same_weights(ranks):
    assert ranks[0]["resumed"] == ranks[1]["resumed"] == ranks[0]["ours"]


@pytest.mark.parametrize(
    ("name", "alone", "images"),
    [
        ("five images", "five images alone", 5),
        ("one image", "one image alone", 1),
        ("a rank without images", "one image alone", 1),
    ],
)
def test_two_ranks_score_each_image_once(folder, ranks, name, alone, images):
    expected = ranks[0][alone]
    assert expected["proposals/AR@100"] > 0
    for rank in ranks:
        assert rank[name] == pytest.approx(expected, rel=0, abs=0, nan_ok=True)
    assert results(folder, name) == results(folder, alone)
    assert {item["image_id"] for item in results(folder, name)} == set(range(images))


def test_propose_goes_on_with_any_number_of_ranks_and_past_a_bad_file(folder, ranks):
    assert ranks[0]["begun alone"] == [130, ["0"]]
    assert [rank["with a bad file"] for rank in ranks] == [[2, ["1", "3"]], [0, ["2", "4"]]]
    assert ranks[0]["ended alone"] == [0, ["bad"]]
    assert results(folder, "out") == results(folder, "alone")
    assert len({item["image_id"] for item in results(folder, "out")}) == 6


def test_two_ranks_write_the_table_of_objects_that_one_writes(folder, ranks):
    both, one = ((folder / n / "objects.csv").read_text() for n in ("measured", "measured alone"))
    assert both == one and both.count(".png,1,") == 5 and ranks[1]["measured"][1]


def test_a_rank_may_have_no_photograph(folder, ranks):
    assert [rank["one photograph"] for rank in ranks] == [[0, ["0"]], [0, []]]
    assert results(folder, "single") == results(folder, "alone")[:5]


def test_ranks_with_different_tasks_write_nothing(folder, ranks):
    assert [rank["other options"] for rank in ranks] == [[2, []]] * 2
    assert not (folder / "mixed").exists()


def test_a_rank_does_not_wait_for_one_that_has_gone(ranks):
    assert ranks[0]["abandoned"] == [1, []]


def test_a_batch_script_that_does_not_call_srun_works_alone(monkeypatch):
    for name in ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "RANK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert join_ranks() is ALONE
    with pytest.raises(InputError, match="has not set 'RANK'.*--launcher none"):
        join_ranks("pytorch")
