import base64
import io
import json
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from sampfx.cli import main
from sampfx.errors import InputError
from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.segmentations import read_segmented_images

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


@pytest.mark.parametrize("layout", ["label-maps", "minneapple"])
def test_a_white_ground_is_no_object(convert, layout):
    colours = np.uint8([[255, 255, 255], [0, 0, 200], [0, 0, 0]])[KINDS]
    (image,) = convert({"images/a.png": None, "masks/a.png": colours}, layout).images
    np.testing.assert_array_equal(image.masks().to_dense(), MASKS[::-1])


FLOWS = np.zeros((5, 20, 40), np.float32)


@pytest.mark.parametrize(
    ("photo", "labels", "others"),
    [
        ("a_img.tif", "a_masks.tif", {"a_flows.tif": FLOWS}),
        ("a_img.png", "a_img_masks.tif", {"a_img_flows.tif": FLOWS, "a_img_seg.npy": b""}),
        ("a.png", "a_cp_masks.png", {"a_cp_output.png": None, "a_outlines.png": None}),
        ("images/a_img.png", "masks/a_masks.png", {"masks/a_flows.tif": FLOWS}),
    ],
)
def test_what_cellpose_leaves_in_a_folder_is_passed_over(convert, photo, labels, others):
    (image,) = convert({photo: None, labels: LABELS, **others}, "label-maps").images
    assert image.file_name == photo and image.areas.tolist() == [63, 128]
    (item,) = read_segmented_images(*(f"set/{os.path.dirname(name)}" for name in (photo, labels)))
    np.testing.assert_array_equal(item.segmentations(), [LABELS])


def test_a_photograph_that_is_named_like_a_by_product_stays(convert):
    names = ["lava", "lava_flows", "lava_img"]
    files = {f"{name}.jpg": None for name in names} | {f"{n}_masks.png": LABELS for n in names}
    assert [image.file_name[:-4] for image in convert(files, "label-maps").images] == names


def binary(mask):
    return mask * np.uint8(255)


@pytest.mark.parametrize(
    ("photo", "masks"),
    [
        ("images/a.png", "masks"),
        ("train/a/images/a.png", "train/a/masks"),
        ("images/x/a.jpg", "masks/x/a"),
    ],
)
def test_each_file_of_a_folder_is_an_object(convert, photo, masks):
    both = MASKS[0] | MASKS[1]
    files = {"1.png": binary(MASKS[0]), "2.tif": MASKS[1], "3.png": binary(both & False)}
    files["cell/10.png"] = np.dstack([binary(both)] * 3)
    files = {photo: None} | {f"{masks}/{name}": mask for name, mask in files.items()}
    assert "use `sampfx convert object-masks`" in convert(files, "label-maps")
    found = convert({}, "object-masks")
    assert found.images[0].file_name == photo and classes(found) == [["object", "object", "cell"]]
    np.testing.assert_array_equal(found.images[0].masks().to_dense(), [*MASKS, both])


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"images/b.jpg": None}, "masks/b: no such folder of masks"),
        ({"masks/b/1.png": MASKS[0]}, "b/1.png: no photograph"),
        ({"images/a.png": None}, "several photographs"),
        ({"masks/a/2.png": LABELS}, "2.png has 2 values"),
        ({"masks/a/2.png": MASKS[0].T}, "2.png is 20x40"),
        ({"masks/a/2.jpg": None}, "2.jpg: a label map is one of"),
    ],
)
def test_masks_that_do_not_fit_are_named(convert, files, error):
    good = {"images/a.jpg": None, "masks/a/1.png": MASKS[0]}
    assert error in convert(good | files, "object-masks")


def shape(kind, *points, label="cap", group=None, **more):
    return {"label": label, "shape_type": kind, "points": points, "group_id": group, **more}


def labelme(*shapes, **fields):
    content = {"shapes": shapes, "imagePath": "a.png", "imageHeight": 20, "imageWidth": 40}
    return json.dumps(content | fields)


BOX = shape("rectangle", (36, 18), (20, 10))


def test_the_shapes_and_groups_of_labelme(convert, caplog):
    Image.fromarray(binary(np.eye(3, 4, dtype=bool))).save(patch := io.BytesIO(), "PNG")
    shapes = [
        shape("polygon", (4, 2), (12, 2), (12, 8), (4, 8), group=0),
        BOX,
        shape("circle", (10, 10), (13, 14), label="lid", group=0),
        shape("rectangle", (0, 15), (3, 20), group=0),
        shape("mask", (30, 1), (33, 3), mask=base64.b64encode(patch.getvalue()).decode()),
        shape("point", (1, 1)),
    ]
    files = {"a.png": None, "a.json": labelme(*shapes), "b.png": None, "notes.json": "[1]"}
    files |= {"c.png": None, "c.json": labelme(imagePath="c.png")}
    assert "use `sampfx convert labelme`" in convert(files, "label-maps")
    for _ in range(2):  # the second time, the output lies among the files
        found = convert({}, "labelme")
    assert classes(found) == [["cap", "cap", "lid", "cap"], []]
    masks, (rows, columns) = found.images[0].masks().to_dense(), np.indices(LABELS.shape) + 0.5
    np.testing.assert_array_equal(masks[:2], MASKS)
    assert (masks[2] != (np.hypot(rows - 10, columns - 10) < 5)).sum() <= 4
    assert np.argwhere(masks[3]).tolist() == [[1, 30], [2, 31], [3, 32]]
    assert "left out 1 points and lines" in caplog.text
    with pytest.raises(InputError, match="sampfx convert labelme"):
        read_annotations("set/a.json")


def test_labelmes_background_cuts_a_hole(convert):
    hole = shape("rectangle", (22, 12), (24, 15), label="_background_")
    found = convert({"a.png": None, "a.json": labelme(BOX, hole)}, "labelme")
    assert found.images[0].areas.tolist() == [128 - 6]


@pytest.mark.parametrize(
    ("file", "stated", "photo"),
    [
        ("labels/a.json", "..\\images\\a.png", "images/a.png"),
        ("a.json", "C:\\Users\\me\\a.png", "a.png"),
        ("new.json", "old.png", "new.png"),
        ("notes.json", "a.png", "a.png"),
        ("other/a.json", "../b.png", "b.png"),
        ("b.json", "a.png", "b.jpg"),
    ],
)
def test_labelmes_photographs_are_found_after_a_move(convert, file, stated, photo):
    files = {file: labelme(BOX, imagePath=stated), photo: None, "other/a.png": None}
    assert convert(files, "labelme").images[0].file_name == photo


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (labelme(BOX, imagePath="gone.png"), "its photograph gone.png is missing"),
        (labelme(BOX, imageWidth=41), "annotations say 41x20"),
        (labelme(shape("cuboid", (1, 1))), "shapes[0]: a shape of the type 'cuboid'"),
        (labelme(shape("circle", (1, 1))), "shapes[0]: a circle needs"),
        (labelme({"label": "cap"}), "needs a `label` and `points`"),
        (labelme(BOX)[:-9], "line 1"),
    ],
)
def test_a_wrong_file_of_labelme_is_named(convert, text, error):
    printed = convert({"a.png": None, "b.json": text}, "labelme")
    assert "b.json: " in printed and error in printed
