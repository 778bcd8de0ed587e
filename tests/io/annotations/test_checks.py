import json

import pytest

from sampfx.errors import InputError
from sampfx.io.annotations import read_annotations

SQUARE = {"segmentation": [[10, 10, 30, 10, 30, 30, 10, 30]], "bbox": [10, 10, 20, 20], "area": 400}
CROWD = SQUARE | {"iscrowd": 1}
BRUSHED = CROWD | {"attributes": {"occluded": False}}
STICK = {"segmentation": [[10, 10, 16, 10, 110, 90, 104, 90]], "bbox": [10, 10, 100, 80]}


def rectangle(left, top, right, bottom, **fields):
    outline = [[left, top, right, top, right, bottom, left, bottom]]
    return {"segmentation": outline, "bbox": [left, top, right - left, bottom - top], **fields}


@pytest.fixture
def read(tmp_path):
    def read(objects, height=120, width=160, **options):
        records = [{"image_id": 1, **item} for item in objects]
        size = {"height": height, "width": width}
        images = [{"id": key, "file_name": f"{key}.jpg", **size} for key in range(1, 5)]
        (tmp_path / "mine.json").write_text(json.dumps({"images": images, "annotations": records}))
        return read_annotations(tmp_path / "mine.json", **options).images[0]

    return read


@pytest.mark.parametrize("shapes", ["masks", "boxes"])
@pytest.mark.parametrize(
    "objects",
    [[CROWD], [SQUARE, CROWD, SQUARE], [SQUARE] * 90 + [CROWD] * 10, [SQUARE] * 99 + [BRUSHED]],
)
def test_crowds_that_are_common_or_from_cvat_need_the_switch(read, objects, shapes):
    flags = ["iscrowd" in item for item in objects]
    with pytest.raises(InputError, match=f"{sum(flags)} of {len(flags)} .*CVAT.*--crowds-as"):
        read(objects, shapes=shapes)
    assert not read(objects, shapes=shapes, crowds_as="objects").crowds.any()
    assert read(objects, shapes=shapes, crowds_as="crowds").crowds.tolist() == flags
    with pytest.raises(InputError, match="crowds_as is"):
        read(objects, crowds_as=True)


def test_crowds_as_rare_as_in_coco_are_crowds(read):
    assert read([SQUARE] * 13 + [CROWD]).crowds.sum() == 1
    assert read([SQUARE] * 96 + [CROWD] * 4).crowds.sum() == 4


@pytest.mark.parametrize("shapes", ["masks", "boxes"])
def test_coordinates_from_0_to_1_are_named(read, shapes):
    with pytest.raises(InputError, match="mine.json: .*1.jpg .*from 0 to 1"):
        read([SQUARE] * 50 + [rectangle(0.1, 0.2, 0.9, 1)], shapes=shapes)
    assert read([rectangle(0, 0, 1, 1)], shapes=shapes).masks().areas.tolist() == [1]


def test_a_box_from_0_to_1_beside_an_outline_in_pixels_is_computed(read):
    assert read([SQUARE | {"bbox": [0.06, 0.08, 0.12, 0.17]}]).boxes.tolist() == [[10, 10, 30, 30]]


@pytest.mark.parametrize(
    "objects",
    [
        [SQUARE] * 50 + [rectangle(120, 80, 150, 110)],
        [rectangle(110, 80, 150, 110)],
        [rectangle(60, 10, 130, 50, image_id=key) for key in (1, 2, 3)],
        [{"segmentation": {"size": [120, 160], "counts": [200, 19000]}}],
    ],
    ids=["outside", "mostly outside", "always past one side", "RLE"],
)
def test_swapped_width_and_height_are_named(read, objects):
    assert read(objects).objects
    with pytest.raises(InputError, match="swapped"):
        read(objects, height=160, width=120)


def test_outlines_may_be_drawn_past_the_edge(read):
    past = [rectangle(10, 100, 50, 130, image_id=key) for key in (1, 2, 3)]
    assert read(past[:1]).masks().areas.tolist() == [800]
    assert read([*past, rectangle(130, 0, 160, 9, image_id=4)]).masks().areas.tolist() == [800]


@pytest.mark.parametrize(
    ("slip", "cause"),
    [(rectangle(300, 200, 340, 230), "outside"), (rectangle(9.6, 9.6, 9.9, 9.9), "too small")],
)
def test_outlines_without_pixels_are_an_error_unless_rare(read, caplog, slip, cause):
    with pytest.raises(InputError, match=rf"2 of 3 outlines, .*1.jpg \(160x120\), .*{cause}"):
        read([SQUARE, slip, slip])
    assert len(read([SQUARE] * 20 + [slip]).objects) == 21
    assert cause in caplog.text


@pytest.mark.parametrize("area", [8000, 1, 0.025, 120], ids=["box", "one", "share", "resized"])
def test_areas_that_are_not_the_masks_are_replaced(read, area):
    image = read([STICK | {"area": area}, SQUARE | {"area": 410}])
    assert image.areas.tolist() == image.masks().areas.tolist() == [480, 400]


def test_among_true_areas_only_a_boxs_is_replaced(read):
    objects = [STICK | {"area": 8000}, STICK | {"area": 700}, *[SQUARE | {"area": 401.5}] * 30]
    assert read(objects).areas[:3].tolist() == [480, 700, 401.5]
    assert read(objects, shapes="boxes").areas[0] == 8000
