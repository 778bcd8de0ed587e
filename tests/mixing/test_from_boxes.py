"""`sampfx refine --from-boxes`"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO

import sampfx
from sampfx.cli import main
from sampfx.structures.masks import CompactMasks

TRIANGLE = [[50.25, 40, 70, 40.5, 60, 60]]


@pytest.fixture(autouse=True)
def folder(coco, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(coco / "images", "images")


@pytest.fixture
def prompts(monkeypatch):
    """Replaces the model by one that fills each box, and lists what it was asked."""
    asked = []

    class Filler:
        def __init__(self, *arguments, **options):
            self.fingerprint = lambda: "filler"

        def __call__(self, rgb, *, boxes):
            asked.append(boxes.tolist())
            masks = CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *rgb.shape[:2])
            return SimpleNamespace(compact=masks)

    monkeypatch.setattr(sampfx, "Proposer", Filler, raising=False)
    return asked


def refine(content, *options):
    if content is not None:
        Path("boxes.json").write_text(json.dumps(content))
    return main(["refine", "boxes.json", "--images", "images", "-o", "out", *options])


def read(path):
    return json.loads(Path(path).read_text())


def data_set(*objects):
    images = [{"id": n, "file_name": f"{n}.png", "height": 72, "width": 96} for n in (0, 1)]
    usual = {"image_id": 0, "category_id": 7, "bbox": [10.1, 10.2, 20.3, 10.1], "mine": [1, "é"]}
    annotations = [usual | {"id": 90 - n} | item for n, item in enumerate(objects)]
    categories = [{"id": 7, "name": "shape", "colour": "red"}]
    return {
        "info": {"v": 2},
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }


def test_the_default_model_outlines_the_boxes_of_a_data_set(coco):
    boxed, truth = read(coco / "shapes.json"), COCO(coco / "shapes.json")
    for item in boxed["annotations"]:
        del item["segmentation"], item["area"]

    assert refine(boxed, "--from-boxes") == 0

    made = COCO("out/annotations.json")
    for key, item in truth.anns.items():
        true, new = truth.annToMask(item), made.annToMask(made.anns[key])
        assert (true & new).sum() / (true | new).sum() > 0.8


def test_only_missing_masks_and_their_areas_change(prompts, caplog):
    rectangle = [10.1, 10.2, 30.4, 10.2, 30.4, 20.3, 10.1, 20.3]
    lacking = [{}, {"segmentation": [], "area": 1}, {"segmentation": [[]]}, {"segmentation": None}]
    lacking += [{"segmentation": [rectangle + end], "area": 200} for end in ([], rectangle[:2])]
    others = [{"segmentation": TRIANGLE, "bbox": [50, 40, 20, 20], "area": 3}, {"iscrowd": 1}]
    others += [{"bbox": [5, 5, 0, 9]}, {"bbox": [0, 0, 0, 0]}]
    old = data_set(*lacking, *others)

    assert refine(old, "--from-boxes", "--crowds-as", "crowds") == 0

    new, blank = read("out/annotations.json"), dict.fromkeys(["segmentation", "area"])
    assert new | {"annotations": []} == old | {"annotations": []}
    assert [x | blank for x in new["annotations"]] == [x | blank for x in old["annotations"]]
    assert new["annotations"][6:] == old["annotations"][6:]
    assert [x["area"] for x in new["annotations"][:6]] == [200] * 6 and len(prompts[0]) == 6
    assert "1 boxes get no mask" in caplog.text
    assert main(["export", "out", "--format", "coco", "-o", "again.json"]) == 0
    assert read("again.json") == new
    assert main(["export", "out", "--format", "label-maps", "-o", "maps"]) == 0
    assert tifffile.imread("maps/0_masks.tif")[[15, 45], [15, 60]].tolist() == [1, 7]


@pytest.mark.parametrize("named", [True, False])
def test_results_keep_all_their_fields(prompts, named):
    boxes = [[10, 10, 20, 10], [90, 60, 20, 20], [100, 0, 5, 5], [0, 0, 4, 4]]
    old = [
        {"image_id": n // 3, "category_id": 7, "score": n / 10, "bbox": box, "track": n, "area": 0}
        | ({"file_name": f"{n // 3}.png"} if named else {})
        for n, box in enumerate(boxes)
    ]
    Path("set.json").write_text(json.dumps(data_set()))

    assert refine(old, "--from-boxes", *([] if named else ["--annotations", "set.json"])) == 0

    new = read("out/proposals.json")
    assert [{key: x[key] for key in old[0]} | {"area": 0} for x in new] == old
    masks = CompactMasks.from_rles([item["segmentation"] for item in new])
    assert masks.areas.tolist() == [item["area"] for item in new] == [200, 72, 0, 16]


def test_a_run_goes_on_after_an_unreadable_image(prompts, coco):
    Path("images/1.png").write_bytes(b"cut")
    assert refine(data_set({}, {"image_id": 1}), "--from-boxes") == 2
    assert ["segmentation" in x for x in read("out/annotations.json")["annotations"]] == [1, 0]
    shutil.copy(coco / "images/1.png", "images")
    assert refine(None, "--from-boxes") == 0 and len(prompts) == 2
    assert all(x["segmentation"] for x in read("out/annotations.json")["annotations"])


def test_boxes_lie_in_the_upright_photograph(prompts):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (72, 96)).save("images/0.png", exif=exif)
    assert refine(data_set({}), "--from-boxes") == 0
    assert read("out/proposals.json")[0]["segmentation"]["size"] == [72, 96]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (data_set({}), [], "pass --from-boxes"),
        (
            [{"image_id": 0, "file_name": "0.png", "score": 1, "bbox": [1, 1, 5, 5]}],
            [],
            "pass --fr",
        ),
        ([{"image_id": 0, "score": 1, "bbox": [1, 1, 5, 5]}], ["--from-boxes"], "--annotations"),
        (data_set({"segmentation": TRIANGLE}), ["--from-boxes"], "leave out --from-boxes"),
        (data_set({"bbox": [0.1, 0.1, 0.5, 0.5]}), ["--from-boxes"], "from 0 to 1, not pixels"),
        (data_set({}), ["--from-boxes", "--config", "a.py"], "--config is for the refiner"),
        (data_set({}), ["--model", "sampfx-fast"], "--model needs --from-boxes"),
    ],
)
def test_what_cannot_be_done_gets_advice(prompts, content, options, message, capsys):
    assert refine(content, *options) == 2 and not Path("out").exists()
    assert message in capsys.readouterr().err
