import json
import subprocess
import sys

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.annotations import read_annotations

IMAGE = {"id": 1, "file_name": "a.jpg", "height": 8, "width": 10}
PARTS = [[1, 1, 3, 1, 3, 4, 1, 4], [6, 2, 9, 2, 9, 4, 6, 4]]
MASK = np.zeros((8, 10), np.uint8, order="F")
MASK[1:4, 1:3] = MASK[2:4, 6:9] = 1
COMPRESSED = {"size": [8, 10], "counts": coco_mask.encode(MASK)["counts"].decode()}
PLAIN = {"size": [8, 10], "counts": [9, 3, 5, 3, 30, 2, 6, 2, 6, 2, 12]}


@pytest.fixture
def read(tmp_path):
    def read(objects, images=(IMAGE,), encoding="utf-8", **options):
        content = {"images": images, "annotations": [{"image_id": 1, **item} for item in objects]}
        (tmp_path / "mine.json").write_text(json.dumps(content), encoding=encoding)
        return read_annotations(tmp_path / "mine.json", **options)

    return read


def test_polygons_and_both_kinds_of_rle_give_one_mask_box_and_area(read):
    (image,) = read([{"segmentation": given} for given in (PARTS, COMPRESSED, PLAIN)]).images
    np.testing.assert_array_equal(image.masks().to_dense(), [MASK] * 3)
    assert image.boxes.tolist() == [[1, 1, 9, 4]] * 3
    assert image.areas.tolist() == [12] * 3
    assert not image.crowds.any()


def test_the_files_own_box_area_and_crowd_flag_are_kept(read):
    given = {"segmentation": PARTS, "bbox": [0.5, 1, 2, 3], "area": 11.5}
    (image,) = read(
        [{**given, "iscrowd": flag} for flag in (1, True, "0", None)], crowds_as="crowds"
    ).images
    assert image.boxes[0].tolist() == [0.5, 1, 2.5, 4]
    assert image.areas[0] == 11.5
    assert image.crowds.tolist() == [True, True, False, False]


def test_a_box_that_was_dragged_backwards_is_turned_round(read):
    (image,) = read([{"bbox": [3, 4, -2, -3]}], shapes="boxes").images
    assert image.boxes.tolist() == image.masks().boxes.tolist() == [[1, 1, 3, 4]]


@pytest.mark.parametrize("outline", [[], [[30, 52, 130, 52, 130, 68, 30, 68]]])
def test_a_box_is_turned_clockwise_about_its_centre(read, outline):
    box = {"bbox": [30, 52, 100, 16], "area": 1600, "segmentation": outline}
    turned = [
        box | {"attributes": {"occluded": False, "rotation": angle}} for angle in (90, "60", "left")
    ]
    options = dict(images=[IMAGE | {"height": 120, "width": 160}])
    (image,) = read(turned, shapes="masks" if outline else "boxes", **options).images
    np.testing.assert_allclose(image.boxes[[0, 2]], [[72, 10, 88, 110], [30, 52, 130, 68]])
    np.testing.assert_allclose(image.boxes[1], [48.1, 12.7, 111.9, 107.3], atol=0.1)
    mask = image.masks().to_dense()[1]
    assert mask[95, 100] and not mask[25, 100] and mask.sum() == pytest.approx(1600, abs=20)


def test_an_outline_is_not_turned_again_and_a_turned_box_ends_at_the_edge(read):
    turned = {"bbox": [1, 1, 8, 3], "attributes": {"rotation": 90}}
    (image,) = read([turned | {"segmentation": PARTS}]).images
    np.testing.assert_array_equal(image.masks().to_dense(), [MASK])
    (image,) = read([turned | {"bbox": [1, 1, 8, 2]}], shapes="boxes").images
    assert image.boxes.tolist() == [[4, 0, 6, 6]]


@pytest.mark.parametrize("size", [{"height": None, "width": None}, {"height": 0, "width": 0}, {}])
def test_only_an_image_without_objects_may_lack_its_size(read, size):
    images = [IMAGE, {"id": 2, "file_name": "b.jpg", **size}]
    unsized = read([{"segmentation": PARTS}], images).images[1]
    assert (unsized.height, unsized.width, len(unsized.masks())) == (0, 0, 0)
    with pytest.raises(InputError, match="b.jpg needs a `height` and a `width`"):
        read([{"segmentation": PARTS, "image_id": 2}], images)


def test_category_names_are_composed_as_they_are_typed(tmp_path):
    content = {"images": [IMAGE], "categories": [{"id": 1, "name": "cafe\u0301"}]}
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert read_annotations(tmp_path / "a.json", "none").categories == {1: "caf\u00e9"}


def test_numbers_written_as_text_or_floats(read):
    rle = {"size": ["8", 10.0], "counts": list(map(str, PLAIN["counts"]))}
    objects = [{"segmentation": rle}, {"segmentation": np.array(PARTS).astype(str).tolist()}]
    (image,) = read(objects, [{**IMAGE, "height": "8", "width": 10.0}]).images
    np.testing.assert_array_equal(image.masks().to_dense(), [MASK] * 2)


def test_polygon_as_one_flat_list_or_as_pairs(read):
    pairs = [np.reshape(PARTS[0], (4, 2)).tolist()]
    (image,) = read([{"segmentation": PARTS[0]}, {"segmentation": pairs}]).images
    assert image.masks().areas.tolist() == [6, 6]


def test_what_is_left_out_is_counted(read, caplog):
    empty = [{}, {"segmentation": []}, {"segmentation": None}, {"segmentation": [[]]}]
    blank = {"segmentation": {"size": [8, 10], "counts": [80]}}
    stray = {"segmentation": PARTS, "image_id": 2}
    (image,) = read([{"segmentation": [[0, 0, 5, 5], *PARTS]}, *empty, blank, stray]).images
    np.testing.assert_array_equal(image.masks().to_dense(), [MASK])
    assert "2 polygon parts of fewer than three points" in caplog.text
    assert "5 annotations without a mask" in caplog.text
    assert "1 annotations of images that the file does not list" in caplog.text


def test_boxes_alone_are_an_error_unless_asked_for(read):
    objects = [{"bbox": [1, 1, 2, 3]}]
    with pytest.raises(InputError, match="mine.json: no object is left.*1 annotations without"):
        read(objects)
    assert read(objects, shapes="boxes").images[0].masks().boxes.tolist() == [[1, 1, 3, 4]]
    assert read([], shapes="none").images[0].objects == []


def test_ids_are_opaque(read):
    images = [{**IMAGE, "id": key} for key in ("left", 0, 7, "empty")]
    objects = [{"image_id": key, "id": 0, "segmentation": PARTS} for key in ("left", 0, 0, "7")]
    found = read(objects, images).images
    assert {image.id: len(image.objects) for image in found} == {"left": 1, 0: 2, 7: 1, "empty": 0}
    assert len(found[3].masks()) == 0 and found[3].boxes.shape == (0, 4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_backslashes_and_lvis_urls(read, encoding):
    lvis = {"id": 2, "height": 8, "width": 10, "coco_url": "http://host/val2017/2.jpg"}
    images = [{**IMAGE, "file_name": "day\\a.jpg"}, lvis]
    found = read([{"segmentation": PARTS}], images, encoding).images
    assert [image.file_name for image in found] == ["day/a.jpg", "val2017/2.jpg"]


@pytest.mark.parametrize(
    "fault",
    [
        {"segmentation": {**COMPRESSED, "size": [10, 8]}},
        {"segmentation": {**COMPRESSED, "counts": COMPRESSED["counts"] + "9"}},
        {"segmentation": {**COMPRESSED, "counts": "é~~"}},
        {"segmentation": {**PLAIN, "counts": [9, 3000]}},
        {"segmentation": {**PLAIN, "counts": [90, -10]}},
        {"segmentation": {**PLAIN, "counts": [9, 3]}},
        {"segmentation": {**PLAIN, "counts": [9, "x"]}},
        {"segmentation": [[0, 0, 5, 0, 5, 1e9]]},
        {"segmentation": [[0, 0, 5, 0, 5, None]]},
        {"segmentation": [[0, 0, 5, 0, 5, 5, 1]]},
        {"segmentation": "mask.png"},
        {"bbox": [1, 2]},
        {"area": "large"},
        {"category_id": [1]},
    ],
)
def test_malformed_annotation_is_named(read, fault):
    with pytest.raises(InputError, match=r"mine.json: annotations\[1\] \(id 'bad', image 1\)"):
        read([{"segmentation": PARTS}, {"segmentation": PARTS, "id": "bad", **fault}])


@pytest.mark.parametrize(
    "fault",
    [{"id": 1}, {"id": None}, {"height": "tall"}, {"width": -1}]
    + [{"file_name": name} for name in (None, "a\0.jpg", "\ud800.jpg")],
)
def test_malformed_image_is_named(read, fault):
    with pytest.raises(InputError, match=r"mine.json: images\[1\]"):
        read([{"segmentation": PARTS}], [IMAGE, {**IMAGE, "id": 2, **fault}])


@pytest.mark.parametrize("text", ["", '{"images": [', "[]", '{"images": [1]}', '{"images": []}'])
def test_other_file_is_named(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match="other.json"):
        read_annotations(tmp_path / "other.json")


def test_reading_needs_neither_torch_nor_mmdet():
    module = "sampfx.io.annotations.image_folders"
    code = f"import sys, {module}; " + "assert not {'torch', 'mmdet'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
