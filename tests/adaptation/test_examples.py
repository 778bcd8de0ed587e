import json
from dataclasses import replace
from pathlib import Path

import pytest

from sampfx.adaptation.annotation_files import read_examples
from sampfx.adaptation.examples import Examples
from sampfx.cli import main
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject


def as_rectangle(record):
    x, y, width, height = record["bbox"]
    return record | {"segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]]}


def photograph(side, size):
    objects = [AnnotatedObject([], (0, 0, size, size), size**2)] if size else []
    return AnnotatedImage(0, "a.png", side, side, objects)


def examples_of(*images):
    return Examples(images, [Path(str(n)) for n in range(len(images))], {1: "object"}, True)


@pytest.mark.parametrize(
    ("change", "has_masks"),
    [
        (lambda record: record, True),
        (lambda record: record | {"segmentation": []}, False),
        (lambda record: record | {"segmentation": []} if record["id"] == 2 else record, False),
        (as_rectangle, False),
    ],
)
def test_masks_count_only_if_every_object_has_one(write_scenes, tmp_path, change, has_masks):
    examples = read_examples([write_scenes(tmp_path, [0, 1], change)])
    assert (examples.has_masks, examples.counts.sum()) == (has_masks, 8)


def test_the_classes_are_the_categories_with_objects(write_scenes, tmp_path):
    def as_text(record):
        return record | {"category_id": str(record["category_id"])}

    examples = read_examples([write_scenes(tmp_path, [0, 1], as_text)])
    assert examples.classes == {7: "red", 3: "green"}
    assert examples.labels(examples.images[0]).tolist() == [0, 1, 0, 1]
    nameless = write_scenes(tmp_path, [0, 1], lambda record: record | {"category_id": None})
    assert read_examples([nameless]).classes == {1: "object"}


def test_images_without_annotations_teach_only_on_request(write_scenes, tmp_path, caplog):
    file = write_scenes(tmp_path, [0, 1, 2])
    content = json.loads(file.read_text())
    content["annotations"] = [item for item in content["annotations"] if item["image_id"] != 1]
    file.write_text(json.dumps(content))

    assert [path.name for path in read_examples([file]).paths] == ["0.png", "2.png"]
    assert "left out 1 images" in caplog.text and "--empty-is-background" in caplog.text
    assert read_examples([file], empty_is_background=True).counts.tolist() == [4, 0, 4]


def test_rounds_share_their_classes_by_name_and_the_last_correction_counts(write_scenes, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    first = write_scenes(tmp_path / "first", [0, 1])
    second = write_scenes(tmp_path / "second", [1, 2])
    # Another tool numbers the classes the other way round, and one object has been deleted.
    content = json.loads(second.read_text())
    content["categories"] = [{"id": 3, "name": "Red"}, {"id": 7, "name": "green"}]
    content["annotations"] = [
        item | {"category_id": 10 - item["category_id"]} for item in content["annotations"][1:]
    ]
    second.write_text(json.dumps(content))

    examples = read_examples([first, second])

    names = [path.relative_to(tmp_path).as_posix() for path in examples.paths]
    assert names == ["first/0.png", "second/1.png", "second/2.png"]
    assert examples.classes == {7: "red", 3: "green"}
    labels = [examples.labels(image).tolist() for image in examples.images]
    assert labels == [[0, 1, 0, 1], [1, 0, 1], [0, 1, 0, 1]]


@pytest.mark.parametrize(
    ("side", "size", "input_size", "tile"),
    [(640, 200, 512, None), (640, 30, 896, None), (3000, 30, 896, 1280), (9000, 6, 896, 1440)],
)
def test_the_scale_follows_the_objects(side, size, input_size, tile):
    chosen, tiler = examples_of(photograph(side, size)).scale()
    assert (chosen, tiler and tiler.size) == (input_size, tile)


def test_a_part_of_a_large_set_keeps_its_objects():
    images = [photograph(100, 0)] * 50 + [photograph(100, 9)] * 3
    assert examples_of(*images).at_most(8).counts.sum() == 3
    part = examples_of(*images, *[replace(images[-1], id=1)] * 40).at_most(8)
    assert (len(part.images), len(set(part.paths)), part.counts.sum()) == (8, 8, 6)


def test_bad_input_is_named_and_loses_nothing(write_scenes, tmp_path, capsys):
    def refused(file, out, *options):
        assert main(["adapt", str(file), "-o", str(out), *map(str, options)]) == 2
        return capsys.readouterr().err

    out = tmp_path / "mine.safetensors"
    assert "only one image" in refused(write_scenes(tmp_path, [0]), out)
    crowds = write_scenes(tmp_path, [0, 1], lambda record: record | {"iscrowd": 1})
    assert "no object" in refused(crowds, out, "--crowds-as", "crowds")
    file = write_scenes(tmp_path, [0, 1])
    assert "must be a file whose name ends in .safetensors" in refused(file, tmp_path / "mine.pth")
    assert "at least 2 steps" in refused(file, out, "--steps", -1)
    out.write_text("mine")
    assert "--overwrite" in refused(file, out)
    for taken in (file, tmp_path / "0.png", out):
        assert "is an input" in refused(file, taken, "--overwrite", "--model", out)
    (tmp_path / "1.png").unlink()
    assert "1 images are missing" in refused(file, out, "--overwrite")
    assert out.read_text() == "mine"
