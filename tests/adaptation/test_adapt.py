"""The shipped weights on small inputs, with few windows."""

import signal
import subprocess
import sys
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch

import sampfx
from sampfx.adaptation import learning, views
from sampfx.adaptation.examples import Examples
from sampfx.adaptation.validation import Trials
from sampfx.apis.adaptation import adapt
from sampfx.cli import main
from sampfx.inference.views.tiles import Tiles
from sampfx.io.weights import read_weights
from sampfx.structures.masks import CompactMasks

CONFIG = """
_base_ = "sampfx::sampfx/sampfx-tiny.py"
model = dict(
    window_head=dict(second_looks=10),
    train_cfg=dict(windows=30),
    test_cfg=dict(windows=80, max_per_img=80, alternatives=0, zoom=1),
)
_base_.test_dataloader.dataset.pipeline[1].scale = (384, 384)
"""


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    config = tmp_path_factory.mktemp("start") / "small.py"
    config.write_text(CONFIG)
    with (
        patch.object(views, "VIEWS", 6),
        patch.object(Examples, "scale", lambda _: (192, None)),
    ):
        yield {"model": config, "checkpoint": "sampfx://sampfx-tiny"}


@pytest.fixture(scope="module")
def adapted(start, write_scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    out = folder / "mine.safetensors"
    return out, adapt(write_scenes(folder, [0, 1, 2]), out, **start, steps=0)


def assert_finds_the_discs(model, unseen):
    image, discs = unseen
    found = sampfx.Proposer(model)(image).objects()
    ious = CompactMasks.from_dense([mask for _, mask in discs]).iou(found.compact)
    assert len(found) == len(discs) and ious.max(1).min() > 0.8
    assert found.classes == ("red", "green")
    ids = [record["category_id"] for record in found[ious.argmax(1)].to_coco()]
    assert ids == [category for category, _ in discs]


def test_one_file_gives_the_wanted_objects_with_their_classes(adapted, unseen):
    out, done = adapted
    assert_finds_the_discs(out, unseen)
    assert done.expected.f1 > 0.9 and done.expected.class_accuracy == 1
    assert {file.suffix for file in out.parent.iterdir()} == {".png", ".json", ".safetensors"}


def test_sigterm_leaves_no_scratch_folder(write_scenes, tmp_path):
    file = write_scenes(tmp_path, [0, 1])
    before = set(tmp_path.iterdir())
    command = [sys.executable, "-m", "sampfx", "adapt", file, "-o", tmp_path / "mine.safetensors"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not any(tmp_path.glob("*.scratch/lock")):
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and set(tmp_path.iterdir()) == before


def test_boxes_and_tiles_from_the_command_line(start, write_scenes, unseen, tmp_path, capsys):
    file = write_scenes(tmp_path, [0, 1], lambda record: record | {"segmentation": []})
    out, options = tmp_path / "mine.safetensors", [f"--{k}={v}" for k, v in start.items()]
    with patch.object(Examples, "scale", lambda _: (160, Tiles(128))):
        assert main(["adapt", str(file), "-o", str(out), *options]) == 0
    printed = capsys.readouterr().out
    assert "8 objects with boxes" in printed and "tiles of 128" in printed
    assert "95% intervals" in printed and "fine-tuning" not in printed
    assert_finds_the_discs(out, unseen)


def test_annotations_that_fit_no_proposal_are_refused(start, write_scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "VIEWS", 2)
    lines = {"segmentation": [], "bbox": [0, 63, 192, 1]}
    file = write_scenes(tmp_path, [0, 1], lambda record: record | lines)
    with pytest.raises(sampfx.InputError, match="no proposal fits"):
        adapt(file, tmp_path / "mine.safetensors", **start)
    assert {file.suffix for file in tmp_path.iterdir()} == {".png", ".json"}


def test_a_useless_model_is_an_error(start, write_scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "VIEWS", 2)
    monkeypatch.setattr(learning, "USELESS_F1", 1.1)
    with pytest.raises(sampfx.InputError, match="useless.*Check that every object"):
        adapt(write_scenes(tmp_path, [0, 1]), tmp_path / "mine.safetensors", **start, steps=0)
    assert {file.suffix for file in tmp_path.iterdir()} == {".png", ".json"}


def test_the_starting_model_is_kept_if_nothing_beats_it(
    start, write_scenes, unseen, tmp_path, monkeypatch
):
    monkeypatch.setattr(views, "VIEWS", 2)
    monkeypatch.setattr(Trials, "at_best_threshold", lambda trials: replace(trials, threshold=2))
    out = tmp_path / "mine.safetensors"

    done = adapt(write_scenes(tmp_path, [0, 1]), out, **start, steps=0)

    assert not done.is_adapted and done.expected.f1 == done.unadapted_f1
    ours, theirs = (
        p(unseen[0]).objects() for p in (sampfx.Proposer(out), sampfx.Proposer(**start))
    )
    np.testing.assert_array_equal(ours.label_map(), theirs.label_map())


@pytest.mark.parametrize("gains", [True, False])
def test_fine_tuning_is_kept_only_if_it_gains(
    start, adapted, write_scenes, tmp_path, monkeypatch, quiet_runner, gains
):
    monkeypatch.setattr(learning, "GOOD_F1", 2)
    monkeypatch.setattr(learning, "LEAST_HELD_OUT", 1)
    monkeypatch.setattr(Trials, "clearly_beats", lambda *_: gains)
    monkeypatch.setattr(views, "VIEWS", 2)
    out, state = tmp_path / "mine.safetensors", np.random.get_state()[1].copy()
    done = adapt(write_scenes(tmp_path, [0, 1]), out, **start, steps=3)
    before, after = (read_weights(file)["state_dict"] for file in (adapted[0], out))
    names = [name for name in before if not name.startswith("classifier.")]
    changed = {name.split(".")[0] for name in names if not torch.equal(before[name], after[name])}
    assert done.is_fine_tuned == gains and done.expected.images == (1 if gains else 2)
    assert changed == ({"soam_head", "window_head"} if gains else set())
    assert (np.random.get_state()[1] == state).all()


def test_like_finds_the_objects_that_resemble_an_example(start, unseen):
    proposer, (image, discs) = sampfx.Proposer(**start, tile=0), unseen
    encoded, wanted = proposer.encode(image), CompactMasks.from_dense([m for _, m in discs])
    found = proposer(encoded, like=wanted.boxes[:3])
    # The examples, the other disc, and only far behind it any square.
    assert wanted.iou(found.compact[:4]).diagonal().min() > 0.8
    assert (found.scores[4:] < found.scores[3] - 0.2).all() and len(found) <= 6
    assert found.masks.sum(0).max() == 1 and len(found.objects()) == len(found)
    red = proposer(encoded, like=wanted.boxes[0]).compact[:2]
    assert wanted[[0, 2]].iou(red).diagonal().min() > 0.8
    for wrong in ({"like": []}, {"like": [9, 9, 9, 9]}, {"like": wanted.boxes, "points": [1, 1]}):
        with pytest.raises(sampfx.InputError, match="like"):
            proposer(encoded, **wrong)
