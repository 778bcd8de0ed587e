import json

import numpy as np
import pytest
from PIL import Image

from sampfx.errors import InputError
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.io.images.label_maps import write_label_map


def make_folders(root, images, maps):
    for name in images:
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 6)).save(root / "images" / name)
    for value, name in enumerate(maps):
        (root / "truth" / name).parent.mkdir(parents=True, exist_ok=True)
        write_label_map(np.full((6, 8), value), root / "truth" / name)
    return root / "images", root / "truth"


def test_maps_are_paired_by_name(tmp_path, caplog):
    images = ["a.jpg", "a-7.jpg", "b.jpg", "b.png", "sub/a.JPG", "without.jpg"]
    maps = ["a-0.png", "a-1.png", "a-7.png", "b.png", "b.png.png", "sub/a.png"]
    found = read_segmented_images(*make_folders(tmp_path, images, maps))
    values = {item.name: item.read()[1][:, 0, 0].tolist() for item in found}
    assert values == {"a.jpg": [0, 1], "a-7.jpg": [2], "b.jpg": [3], "b.png": [4], "sub/a.JPG": [5]}
    assert "left out 1 images" in caplog.text


def test_no_pair_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no label map"):
        read_segmented_images(*make_folders(tmp_path, ["a.jpg"], ["b.png"]))


def test_map_of_another_size_names_both(tmp_path):
    images, truth = make_folders(tmp_path, ["a.jpg"], ["a.png"])
    write_label_map(np.zeros((5, 5), int), truth / "a.png")
    with pytest.raises(InputError, match=r"a\.jpg.*8x6.*5x5"):
        read_segmented_images(images, truth)[0].read()


def test_small_objects_lie_on_top_and_crowds_are_unknown(tmp_path):
    images, _ = make_folders(tmp_path, ["a.jpg"], [])
    annotations = [
        {"image_id": 1, "segmentation": [[x, 0, end, 0, end, 6, x, 6]], "iscrowd": crowd}
        for x, end, crowd in [(1, 2, 0), (0, 5, 0), (4, 7, 1)]
    ]
    listed = [{"id": 1, "file_name": "a.jpg", "height": 6, "width": 8}]
    (tmp_path / "a.json").write_text(json.dumps({"images": listed, "annotations": annotations}))
    (item,) = read_segmented_images(images, tmp_path / "a.json", "crowds")
    assert item.segmentations()[0, 3].tolist() == [2, 1, 2, 2, 2, -1, -1, 0]
    assert item.objects().areas.tolist() == [6, 30]


def test_lvis_names_may_repeat_the_folder_that_is_given(tmp_path):
    images, _ = make_folders(tmp_path, ["a.jpg"], [])
    listed = [{"id": 1, "coco_url": "http://host/images/a.jpg", "height": 6, "width": 8}]
    annotations = [{"image_id": 1, "segmentation": [[0, 0, 4, 0, 4, 4]]}]
    (tmp_path / "a.json").write_text(json.dumps({"images": listed, "annotations": annotations}))
    assert read_segmented_images(images, tmp_path / "a.json")[0].path == images / "a.jpg"


def test_reads_bsds500(shared_data):
    root = shared_data / "bsds500"
    found = read_segmented_images(root / "images/train", root / "groundTruth/train")
    image, segmentations = found[0].read()
    assert len(found) == 60
    assert len(segmentations) >= 4
    assert sorted(image.shape) == [3, 321, 481]
