"""Each format is read back by the tool that it is for, or by its published rules."""

import json
import os
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from mmdet.datasets import CocoDataset
from mmdet.datasets.transforms import LoadProposals
from PIL import Image
from pycocotools.coco import COCO

from sampfx.cli import main
from sampfx.io.images import read_image
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks

BOXES = [[20, 0, 40, 10], [2, 4, 12, 14], [0, 0, 0, 0], [2, 4, 12, 13]]
MASKS = CompactMasks.paste(np.ones((4, 1, 1)), BOXES, 20, 40)


def records(key=7, name="a.png", masks=MASKS):
    return to_records(key, name, [0.2, 0.9, 0.8, 0.7], masks, BOXES)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    # One level down, since images are also looked for in the folders beside a run's.
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("data/photos").mkdir(parents=True)
    images = [
        {"id": k, "file_name": f"{n}.png", "height": 20, "width": 40}
        for k, n in [(7, "a"), (8, "b")]
    ]
    for image in images:
        Image.new("RGB", (40, 20)).save(f"data/photos/{image['file_name']}")
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}, {"id": 9, "name": "boat"}]
    truth = {"images": images, "annotations": [], "categories": categories}
    Path("data/truth.json").write_text(json.dumps(truth))
    write_results("run/proposals.json", [records()])


def export(options):
    return main(["export", "run", "-o", "out", "--format", *options.split()])


def test_mmdet_loads_the_proposals_of_every_image(caplog):
    assert export("mmdet --annotations data/truth.json") == 0
    dataset = CocoDataset(
        ann_file="data/truth.json",
        data_prefix={"img": "data/photos"},
        proposal_file=str(Path("out/proposals.pkl").resolve()),
        pipeline=[LoadProposals(num_max_proposals=2)],
        test_mode=True,
    )
    assert dataset[0]["proposals"].tolist() == [BOXES[1], BOXES[3]]
    assert dataset[0]["proposals_scores"] == pytest.approx([0.9, 0.7])
    assert dataset[1]["proposals"].shape == (0, 4)
    assert "left out 1 empty results" in caplog.text


@pytest.mark.parametrize(
    ("options", "kept"),
    [("--top 2", [1, 3]), ("--min-score 0.7", [1, 3]), ("--max-overlap 0.5 --top 2", [1, 0])],
)
def test_selection(options, kept):
    assert export(f"mmdet --images data/photos -o mine.pkl {options}") == 0
    proposals = pickle.loads(Path("mine.pkl").read_bytes())
    assert proposals["photos/a.png"]["bboxes"].tolist() == [BOXES[n] for n in kept]


@pytest.mark.parametrize("options", ["", "--rle", "--annotations data/truth.json"])
def test_pycocotools_reads_the_same_masks(options):
    assert export(f"coco {options}") == 0
    coco = COCO("out/annotations.json")
    assert coco.imgs[7] == {"id": 7, "file_name": "a.png", "height": 20, "width": 40}
    assert len(coco.imgs) == 1 + ("truth" in options)
    assert coco.cats == {1: {"id": 1, "name": "object"}}
    found = coco.loadAnns([1, 2, 3])
    np.testing.assert_array_equal([*map(coco.annToMask, found)], MASKS[[1, 3, 0]].to_dense())
    assert isinstance(found[0]["segmentation"], dict) == ("--rle" in options)
    assert (found[0]["bbox"], found[0]["area"], found[0]["iscrowd"]) == ([2, 4, 10, 10], 100, 0)


def test_yolo_labels():
    assert export("yolo --annotations data/truth.json") == 0
    lines = [line.split() for line in Path("out/labels/a.txt").read_text().splitlines()]
    assert [line[0] for line in lines] == ["0"] * 3
    for line, n in zip(lines, [1, 3, 0], strict=True):
        points = np.array(line[1:], float).reshape(-1, 2) * [40, 20]
        filled = cv2.fillPoly(np.zeros((20, 40), np.uint8), [points.astype(np.int32)], 1)
        np.testing.assert_array_equal(filled, MASKS.to_dense()[n])
    assert Path("out/labels/b.txt").read_text() == ""
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"] == {0: "object"}


def test_a_detectors_boxes_keep_their_classes():
    found = [
        r | {"category_id": c} for r, c in zip(records(masks=None), [1, 9, 9, "9"], strict=True)
    ]
    write_results("run/proposals.json", [found])
    assert export("yolo --annotations data/truth.json") == export("coco --images data/photos") == 0
    last = Path("out/labels/a.txt").read_text().splitlines()[-1]
    assert [*map(float, last.split())] == [0, 0.5, 0, 1, 0, 1, 0.5, 0.5, 0.5]
    assert Path("out/labels/a.txt").read_text().startswith("2 ")
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"][2] == "boat"
    coco = COCO("out/annotations.json")
    assert [item["category_id"] for item in coco.anns.values()] == [9, 9, 1]
    assert (coco.imgs[7]["width"], coco.anns[1]["area"]) == (40, 100)


def test_a_run_that_finds_one_class_keeps_its_name_and_number():
    write_results("run/proposals.json", [[item | {"category_id": 3} for item in records()]])
    assert export("yolo --annotations data/truth.json") == 0
    assert Path("out/labels/a.txt").read_text().startswith("1 ")
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"][1] == "car"


def test_proposals_take_the_only_class_of_a_data_set():
    truth = json.loads(Path("data/truth.json").read_text())
    apples = [{"id": 1, "name": "apple"}]
    Path("data/truth.json").write_text(json.dumps(truth | {"categories": apples}))
    assert export("coco --annotations data/truth.json") == 0
    assert json.loads(Path("out/annotations.json").read_text())["categories"] == apples


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["../../x/a.png", "../../y/a.png"], ["x/a.txt", "y/a.txt"]),
        (["images/train/a.b.png", "images\\val\\é.JPG"], ["train/a.b.txt", "val/é.txt"]),
    ],
)
def test_labels_mirror_the_images_and_stay_in_their_folder(names, labels):
    write_results("run/proposals.json", map(records, range(2), names))
    assert export("yolo") == 0
    assert set(Path().rglob("*.txt")) == {
        *(Path("out/labels", name) for name in labels),
        Path("out/train.txt"),
        Path("out/val.txt"),
    }


def test_an_interrupted_export_goes_on_but_spares_corrections():
    write_results("run/proposals.json", map(records, range(2), ["a.png", "b.png"]))
    export("yolo")
    whole = Path("out/labels/b.txt").read_text()
    for name in ("data.yaml", "labels/b.txt"):
        Path("out", name).unlink()
    assert export("yolo") == 0 and Path("out/labels/b.txt").read_text() == whole
    Path("out/data.yaml").unlink()
    Path("out/labels/a.txt").write_text("corrected")
    assert export("yolo") == 2 and Path("out/labels/a.txt").read_text() == "corrected"


def test_corrected_labels_are_replaced_only_on_request(capsys):
    export("yolo")
    Path("out/labels/a.txt").write_text("corrected")
    assert export("yolo") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert Path("out/labels/a.txt").read_text() == "corrected"
    assert export("yolo --overwrite") == 0
    assert Path("out/labels/a.txt").read_text().startswith("0 ")


CORRUPT = {"segmentation": {"size": [20, 40], "counts": [1]}}


@pytest.mark.parametrize(
    ("results", "options", "named"),
    [
        ([records(), records(8, "a.jpg")], "yolo", "a.png and a.jpg would both"),
        ([records(1, "x/in/a.png"), records(2, "y/in/a.png")], "mmdet", "in/a.png"),
        ([records()], "mmdet", "name their folder"),
        ([records(name="")], "coco", "--annotations"),
        ([], "coco", "no results"),
        ([records(5, "c.png")], "coco --annotations data/truth.json", "results: c.png"),
        (
            [records(8, "c.png")],
            "coco --annotations data/truth.json",
            "c.png in the results, but b",
        ),
        ([records(), [records(8, "b.png")[0] | CORRUPT]], "yolo", "result 0 of image 8"),
        ([records(masks=None)], "coco --images data/photos --max-overlap 0.5", "masks"),
        ([records()], "coco --overwrite -o run/proposals.json", "is an input"),
        ([records()], "coco --overwrite --annotations data/truth.json -o data/truth.json", "input"),
        ([records()], "yolo --rle", "RLE"),
        ([records()], "coco --top 0", "top"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(capsys, results, options, named):
    write_results("run/proposals.json", results)
    assert export(options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not Path("out").exists()


def rewrite_truth(**fields):
    truth = json.loads(Path("data/truth.json").read_text()) | fields
    Path("data/truth.json").write_text(json.dumps(truth))


ROBOFLOW = [
    {"id": 0, "name": "orchard", "supercategory": "none"},
    {"id": 1, "name": "apple", "supercategory": "orchard"},
]


@pytest.mark.parametrize(
    ("categories", "by_detector", "number", "name"),
    [
        (ROBOFLOW, True, 1, "apple"),
        (ROBOFLOW, False, 1, "apple"),
        ([{"id": 1, "name": "person"}, {"id": 2, "name": "car"}], True, 0, "person"),
        ([{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}], True, 1, "dog"),
        ([{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}], False, 0, "object"),
    ],
)
def test_category_1_is_a_detectors_class_but_any_proposal(categories, by_detector, number, name):
    rewrite_truth(categories=categories)
    if by_detector:
        Path("run/proposals.json").write_text(json.dumps(records(), sort_keys=True))
    for format in ("yolo", "coco"):
        assert export(f"{format} --annotations data/truth.json") == 0
    assert Path("out/labels/a.txt").read_text().startswith(f"{number} ")
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"][number] == name
    assert COCO("out/annotations.json").cats[1]["name"] == name


def test_a_models_class_keeps_its_name_where_the_listing_gives_its_id_another():
    write_results("run/proposals.json", [[{**item, "category_name": "fig"} for item in records()]])
    assert export("coco --annotations data/truth.json") == 0
    exported = COCO("out/annotations.json")
    assert {exported.cats[item["category_id"]]["name"] for item in exported.anns.values()} == {
        "fig"
    }


@pytest.mark.parametrize(
    "name", ["..\\..\\media\\upload\\4\\a.png", "/data/upload/4/a.png", "4/a.png"]
)
def test_mmdets_key_is_that_of_the_located_file(name):
    rewrite_truth(images=[{"id": 7, "file_name": name, "height": 20, "width": 40}])
    assert export("mmdet --annotations data/truth.json") == 0
    assert list(pickle.loads(Path("out/proposals.pkl").read_bytes())) == ["photos/a.png"]


def test_boxes_have_the_empty_outline_that_cvat_needs():
    write_results("run/proposals.json", [records(masks=None)])
    assert export("coco --images data/photos") == 0
    assert [item["segmentation"] for item in COCO("out/annotations.json").anns.values()] == [[]] * 3


@pytest.mark.parametrize("format", ["coco", "yolo"])
@pytest.mark.parametrize("has_masks", [True, False])
def test_unselected_proposals_are_no_labels_but_many_objects_are(capsys, format, has_masks):
    def write(boxes):
        masks = CompactMasks.paste(np.ones((200, 1, 1)), boxes, 20, 40) if has_masks else None
        write_results("run/proposals.json", [to_records(7, "a.png", np.ones(200), masks, boxes)])

    corners = np.indices((20, 10)).reshape(2, -1).T
    command = f"{format} --images data/photos --overwrite"
    write(np.hstack([corners, corners + 10]))
    assert export(command) == 2 and not Path("out").exists()
    assert "--min-score S --max-overlap IOU" in capsys.readouterr().err
    assert export(f"{command} --all") == export(f"{command} --top 150") == 0
    assert export("mmdet --images data/photos") == 0
    write(np.hstack([2 * corners, 2 * corners + 2]))
    assert export(command) == 0


def photograph(names):
    for n, name in enumerate(names):
        Path("data/photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 20), (n, 0, 0)).save(f"data/photos/{name}")
    write_results("run/proposals.json", map(records, range(len(names)), names))


def as_ultralytics_reads(part):
    """Its images, each of which must have labels."""
    listed = Path("out", yaml.safe_load(Path("out/data.yaml").read_text())[part])
    images = [f"out/{line.removeprefix('./')}" for line in listed.read_text().splitlines()]
    for image in images:
        assert cv2.imread(image).shape == (20, 40, 3)
        assert Path("/labels/".join(image.rsplit("/images/", 1))).with_suffix(".txt").read_text()
    return set(images)


def test_a_yolo_folder_is_whole_and_its_split_is_stable():
    names = [*(f"{n}.jpg" for n in range(18)), "x/images/é 1.png", "moving.gif"]
    photograph(names)
    assert export("yolo --images data/photos") == 0
    train, val = as_ultralytics_reads("train"), as_ultralytics_reads("val")
    assert len(train | val) == 20 and not train & val and 2 <= len(val) <= 8
    assert Path("out/images/0.jpg").read_bytes() == Path("data/photos/0.jpg").read_bytes()
    assert "out/images/moving.png" in train | val

    Path("out/labels/mine.txt").write_text("the user's")
    photograph(names[:12])
    assert export("yolo --images data/photos --overwrite") == 0
    assert as_ultralytics_reads("train") < train and as_ultralytics_reads("val") <= val
    assert (len(os.listdir("out/images")), len(os.listdir("out/labels"))) == (12, 13)


def test_a_split_that_the_folders_state_is_kept():
    photograph(["train/a.png", "valid/a.png", "valid/b.png"])
    assert export("yolo --images data/photos") == 0
    assert as_ultralytics_reads("train") == {"out/images/train/a.png"}


def test_a_photograph_that_opencv_sees_otherwise_is_written_as_it_was_labelled():
    Image.fromarray(np.arange(800, dtype=np.uint16).reshape(20, 40)).save("data/photos/a.png")
    assert export("yolo --images data/photos") == 0
    np.testing.assert_array_equal(cv2.imread("out/images/a.png"), read_image("data/photos/a.png"))


def test_a_linked_images_folder_serves_and_is_never_written_into(capsys):
    photograph(["a.png", "b.png"])
    Path("out").mkdir()
    Path("out/images").symlink_to(Path("data/photos").resolve())
    assert export("yolo --images data/photos") == 0 and as_ultralytics_reads("val")
    shutil.copytree("data/photos", "others")
    assert export("yolo --images others --overwrite") == 2
    assert "remove the link" in capsys.readouterr().err


def test_a_missing_photograph_is_named_before_anything_is_written(capsys):
    Path("data/photos/b.png").unlink()
    assert export("yolo --annotations data/truth.json") == 2
    assert "b.png" in capsys.readouterr().err and not Path("out").exists()


def test_labels_of_the_first_release_are_replaced_whole_too():
    Path("out/labels").mkdir(parents=True)
    Path("out/labels/gone.txt").write_text("3" + " 0.500000" * 6 + "\n")
    Path("out/labels/mine.txt").write_text("3" + " 0.5" * 6 + "\n")
    Path("out/data.yaml").write_text("train: images\nval: images\nnames:\n  0: object\n")
    assert export("yolo --overwrite") == 0
    assert sorted(os.listdir("out/labels")) == ["a.txt", "mine.txt"]
