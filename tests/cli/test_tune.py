import json

import numpy as np
import pytest
from mmengine import Config
from PIL import Image

from sampfx.apis.tuning import Tuner, load_sample
from sampfx.cli import main
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.superpixels import segment_stack

BOXES = [(11, 13, 23, 25), (41, 29, 91, 75)]  # 12 and 50 pixels wide


@pytest.fixture
def folder(tmp_path):
    image = np.random.default_rng(0).integers(0, 20, (90, 120, 3), np.uint8)
    for left, top, right, bottom in BOXES:
        image[top:bottom, left:right] += 150
    Image.fromarray(image).save(tmp_path / "a.png")
    content = {
        "images": [{"id": 1, "file_name": "a.png", "height": 90, "width": 120}],
        "annotations": [
            {"image_id": 1, "segmentation": [[x, y, u, y, u, v, x, v]]} for x, y, u, v in BOXES
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    return tmp_path


def run(folder, out, *options):
    fixed = ["--annotations", folder / "a.json", "-o", folder / out, "--method", "etps"]
    return main(["tune", *map(str, [folder, *fixed, "--counts", 150, 40, *options])])


def test_fragment_holds_the_best_values_and_serves_a_config(folder):
    options = ["--set", "compactness=9000", "colours=rgb", "--search", "compactness=5000,6"]
    assert run(folder, "tuned.py", *options, "--strides", 2, 8) == 0
    (folder / "user.py").write_text(
        "_base_ = ['tuned.py']\nmodel = dict(superpixels=_base_.etps_superpixels)"
    )
    field = Config.fromfile(folder / "user.py").model.superpixels
    assert field == {"method": "etps", "counts": [150, 40], "compactness": 6, "colours": "rgb"}
    assert segment_stack(folder / "a.png", **field).shape == (2, 90, 120)
    before = (folder / "user.py").read_text()
    assert run(folder, "user.py", *options) == 2 and (folder / "user.py").read_text() == before


def test_a_level_sees_the_objects_that_fit_it_in_the_input(folder):
    (item,) = read_segmented_images(folder, folder / "a.json")

    def areas(input_side):
        truths = load_sample(item, 3, [2, 4, 8], input_side).truths
        return [truth and truth.objects.areas.tolist() for truth in truths]

    assert areas(None) == [[144], None, [2300]]
    assert areas(240) == [None, [144], None]
    assert areas(60) == [None, [575], None]


def test_levels_are_tuned_apart_and_nothing_is_tried_twice(folder, monkeypatch):
    calls = []

    def counted(scene, method, counts, **params):
        calls.extend(counts)
        return segment_stack(scene, method, counts, **params)

    monkeypatch.setattr("sampfx.apis.tuning.segment_stack", counted)
    (item,) = read_segmented_images(folder, folder / "a.json")
    space = {"compactness": [9000, 6]}
    tuner = Tuner([load_sample(item, 2)], "etps", [90 * 120, 40], {"compactness": 9000}, space)
    assert [trial.params["compactness"] for trial in tuner.tune("AIoU", rounds=3)] == [9000, 6]
    assert len(calls) == 4


def test_sweep_prints_every_value_and_plots_them(folder, capsys):
    assert run(folder, "sweep.png", "--sweep", "--search", "colours=lab,rgb", "smoothness=0,9") == 0
    rows = capsys.readouterr().out.splitlines()[1:]
    swept = ["colours=lab", "colours=rgb", "smoothness=0", "smoothness=9"]
    assert [row.split()[-1] for row in rows] == np.repeat(swept, 2).tolist()
    assert Image.open(folder / "sweep.png").format == "PNG"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--strides", 2], "one count for each stride"),
        (["--strides", 2, 64], "no object fits the level with 40"),
        (["--search", "k=1,2"], "no parameter k"),
        (["--skip", 1], "none of 1"),
        (["--sweep"], ".png"),
    ],
)
def test_bad_option_is_named(folder, capsys, options, message):
    assert run(folder, "tuned.py", *options) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "tuned.py").exists()
