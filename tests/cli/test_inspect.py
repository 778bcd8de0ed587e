import json

import pytest

from sampfx.cli import main


@pytest.fixture
def inspect(tmp_path, capsys):
    """Run the command on one photograph with square boxes of the given sides."""

    def run(sides, *options, width=896, crowd=0):
        image = {"id": 1, "file_name": "a.jpg", "width": width, "height": width // 2}
        boxes = [{"image_id": 1, "bbox": [0, 0, side, side], "iscrowd": crowd} for side in sides]
        (tmp_path / "a.json").write_text(json.dumps({"images": [image], "annotations": boxes}))
        status = main(["inspect", str(tmp_path / "a.json"), "--boxes", *options])
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in options else out

    return run


def test_objects_fall_on_the_level_that_sees_them_best(inspect):
    report = inspect([11, 12, 40, 80, 300], "--json")
    assert report["levels"] == {"8": 2, "16": 1, "32": 0, "64": 1, "128": 0}
    assert (report["too_small"], report["share_seen"]) == (1, 0.8)
    options = "--model", "attentionmask", "--levels", "8", "32", "--input-size", "896", "--json"
    report = inspect([31, 32, 100, 256, 257], *options)
    assert report["levels"] == {"8": 1, "32": 1}
    assert (report["too_small"], report["between"], report["too_large"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("sides", "width", "advice"),
    [
        ([100, 400], 1000, (512, None, [8, 16, 32])),
        ([30, 40], 1000, (896, None, [8])),
        ([25, 40], 4000, (896, 896, [8])),
        ([2, 3], 4000, (896, 224, [8])),
    ],
)
def test_the_advice_is_the_cheapest_that_fits(inspect, sides, width, advice):
    assert tuple(inspect(sides, "--json", width=width)["advice"].values())[:3] == advice


def test_following_the_advice_shows_the_objects(inspect):
    text = inspect([25, 40], width=4000)
    assert "too small       2  100%" in text and "input_size = 896, tile = 896" in text
    assert inspect([25, 40], "--tile", "896", "--json", width=4000)["share_seen"] == 1


def test_wrong_input_is_named(inspect):
    assert "only crowd" in inspect([30], "--crowds-as", "crowds", crowd=1)
    assert "--tile must be positive" in inspect([30], "--tile", "0")
    assert "positive strides" in inspect([30], "--levels", "0")
