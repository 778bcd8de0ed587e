import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from sampfx.cli import main
from sampfx.io.annotations import read_annotations

LABELS = np.zeros((20, 40), np.uint16)
LABELS[2:8, 4:12] = LABELS[15:, :3] = 7
LABELS[10:18, 20:36] = 300
MASKS = [LABELS == 7, LABELS == 300]
KINDS = np.uint8(2 * MASKS[0] + MASKS[1])
POLYGON = "0.1 0.1 0.3 0.1 0.3 0.4 0.1 0.4"


@pytest.fixture
def convert(tmp_path, capsys, monkeypatch):
    """Write files, None for a photograph. Returns the annotations, or the error."""
    monkeypatch.chdir(tmp_path)

    def run(files, layout, *options, folder="set", out="set/out.json", shapes="masks"):
        for name, content in files.items():
            (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            elif content is None:
                Image.new("RGB", (40, 20)).save(path)
            elif path.suffix == ".tif":
                tifffile.imwrite(path, content)
            else:
                Image.fromarray(content).save(path)
        if main(["convert", layout, folder, "-o", out, *options]):
            return capsys.readouterr().err
        return read_annotations(out, shapes)

    return run


def classes(found):
    return [[found.categories[o.category_id] for o in image.objects] for image in found.images]


@pytest.mark.parametrize(
    ("photo", "name", "labels"),
    [
        ("images/a.jpg", "masks/a.png", LABELS),
        ("images/x/a.b.jpg", "labels/x/a.b.jpg.png", LABELS),
        ("images/a.tif", "masks/a.tif", LABELS.astype(np.int32)),
        ("a.png", "a_cp_masks.tif", LABELS.astype(np.float32)),
        ("images/a.png", "masks/a_mask.png", np.uint8([[0, 0, 0], [0, 0, 9], [9, 0, 0]])[KINDS]),
    ],
)
def test_each_value_of_a_map_is_an_object(convert, photo, name, labels):
    found = convert({photo: None, name: labels}, "label-maps")
    (image,) = found.images
    assert image.file_name == photo and classes(found) == [["object"] * 2]
    np.testing.assert_array_equal(image.masks().to_dense(), MASKS)
    np.testing.assert_array_equal(image.boxes, image.masks().boxes)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"masks/cat/a.png": LABELS, "masks/dog/a.png": LABELS * 0}, ["cat", "cat"]),
        ({"masks/a.png": LABELS, "classes/a.png": KINDS}, ["2", "1"]),
        (
            {"masks/a.png": LABELS, "classes/a.png": KINDS, "classes.txt": "cat\ndog"},
            ["dog", "cat"],
        ),
        (
            {"masks/a.png": LABELS, "classes/a.png": KINDS, "classes.txt": "_background_\nx\ny"},
            ["y", "x"],
        ),
        (
            {
                "SegmentationObject/a.png": LABELS,
                "SegmentationClass/a.png": np.uint8([[0, 0, 0], [5, 6, 7], [128, 0, 0]])[KINDS],
                "labelmap.txt": "# label:color_rgb\nbackground:0,0,0::\nx:128,0,0::\ny:5,6,7::\n",
            },
            ["x", "y"],
        ),
    ],
)
def test_classes_come_from_folders_or_class_maps(convert, files, names):
    assert classes(convert({"images/a.jpg": None, **files}, "label-maps")) == [names]


def test_named_folders_and_classes_and_the_void_of_pascal_voc(convert):
    labels, kinds = KINDS.copy(), KINDS.copy()
    labels[0] = kinds[0] = 255
    files = {"p/a.jpg": None, "m/a.png": labels, "k/a.png": kinds}
    options = ["--images", "set/p", "--masks", "set/m", "--class-maps", "set/k"]
    options += ["--classes", "cat", "dog"]
    assert classes(convert(files, "label-maps", *options)) == [["cat", "dog"]]
    assert "no name for the value 2" in convert({}, "label-maps", *options[:-1])


def test_binary_masks_need_to_be_told_what_their_regions_are(convert):
    files = {"images/a.jpg": None, "masks/a.png": (LABELS > 0) * np.uint8(255)}
    assert "--parts split" in convert(files, "label-maps")
    assert convert({}, "label-maps", "--parts", "split").images[0].areas.tolist() == [48, 128, 15]
    assert convert({}, "label-maps", "--parts", "join").images[0].areas.tolist() == [191]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"images/b.jpg": None}, "no label map, such as b.jpg"),
        ({"masks/b.png": LABELS}, "b.png: no photograph"),
        ({"images/a.png": None}, "may belong to a.jpg or to a.png"),
        ({"masks/a.tif": LABELS}, "two label maps"),
        ({"masks/a.png": LABELS.T}, "a.png is 20x40"),
        ({"masks/a.png": LABELS * 0}, "no annotated object"),
    ],
)
def test_maps_that_do_not_fit_are_named(convert, tmp_path, files, error):
    assert error in convert({"images/a.jpg": None, "masks/a.png": LABELS} | files, "label-maps")
    assert not (tmp_path / "set/out.json").exists()


@pytest.mark.parametrize("layout", ["label-maps", "minneapple"])
def test_only_an_untouched_conversion_is_replaced(convert, tmp_path, layout):
    convert({"images/a.png": None, "masks/a.png": LABELS}, layout)
    assert len(convert({"images/b.png": None, "masks/b.png": LABELS}, layout).images) == 2
    out = tmp_path / "set/out.json"
    content = json.loads(out.read_text())
    out.write_text(json.dumps(content | {"annotations": content["annotations"][1:]}))
    (tmp_path / "link.json").symlink_to(tmp_path / "set/images/b.png")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert "was edited" in convert({}, layout)
    for name in ("set/masks/a.png", "link.json"):
        assert "is an input" in convert({}, layout, out=name)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}


@pytest.mark.parametrize(
    "listed",
    [
        {"data.yaml": "names: [cat, no, 007]"},
        {"pets.yaml": "path: .\nnames:\n  0: cat\n  1: no\n  2: 007\n"},
        {"labels/classes.txt": "cat\r\nno\r\n007\r\n".encode("utf-16")},
    ],
)
def test_yolo_polygons_keep_their_classes(convert, listed):
    labels = f"\ufeff2 {POLYGON}\r\n\r\n1.0\t0.5 0.5 0.9 0.5 0.9 0.9 0.5 0.9 0.87\r\n"
    files = {"images/a.jpg": None, "labels/a.txt": labels, "images/b.jpg": None, "plot.png": None}
    found = convert(files | listed, "yolo")
    assert classes(found) == [["007", "no"], []] and found.categories[1] == "cat"
    assert found.images[0].masks().boxes.tolist() == [[4, 2, 12, 8], [20, 10, 36, 18]]
    assert found.images[0].areas.tolist() == [48, 128]
    assert "is an input" in convert({}, "yolo", out="set/labels/a.txt")


def test_yolo_boxes_beside_their_photographs(convert):
    found = convert({"a.jpg": None, "a.txt": "3 0.2 0.25 0.2 0.3"}, "yolo", shapes="boxes")
    assert found.images[0].boxes.tolist() == [[4, 2, 12, 8]] and classes(found) == [["3"]]


def test_one_split_of_a_yolo_folder(convert):
    files = {"data.yaml": "names: [cat]"}
    for place in ("valid/{}", "{}/train", "{}/val"):
        files |= {f"{place.format('images')}/a.jpg": None}
        files |= {f"{place.format('labels')}/a.txt": f"0 {POLYGON}"}
    assert classes(convert(files, "yolo")) == [["cat"]] * 3
    assert classes(convert({}, "yolo", folder="set/valid")) == [["cat"]]
    (image,) = convert({}, "yolo", "--images", "set/images/val").images
    assert image.file_name == "images/val/a.jpg"


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"labels/a.txt": f"0 {POLYGON}\n1 {POLYGON}"}, "a.txt, line 2: 1 is not"),
        ({"labels/a.txt": "0 4 2 12 2 12 8"}, "from 0 to 1"),
        ({"labels/a.txt": "0 0,1 0,1 0,3 0,1 0,3 0,4"}, "expected numbers"),
        ({"labels/a.txt": "0 0.1 0.1"}, "a box, or"),
        ({"labels/b.txt": f"0 {POLYGON}"}, "b.txt: no photograph"),
        ({"images/a.png": None}, "same label file"),
        ({"data.yaml": "names: [cat]\nkpt_shape: [17, 3]"}, "key points"),
    ],
)
def test_yolo_labels_that_cannot_be_right_are_named(convert, files, error):
    good = {"images/a.jpg": None, "labels/a.txt": f"0 {POLYGON}", "data.yaml": "names: [cat]"}
    assert error in convert(good | files, "yolo")
