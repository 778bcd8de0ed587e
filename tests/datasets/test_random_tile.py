import numpy as np
import pytest
from mmdet.datasets.transforms import LoadAnnotations

from sampfx.datasets import LoadObjects, ShapesDataset
from sampfx.datasets.random_tile import RandomTile
from sampfx.errors import InputError
from sampfx.io.annotations.outlines import to_rle


def photograph(instances, height=128, width=192):
    """Each pixel holds its own x and y."""
    image = np.dstack([*np.meshgrid(range(width), range(height)), np.zeros((height, width))])
    return {"img": image, "ori_shape": (height, width), "instances": instances}


@pytest.mark.parametrize("loader", [LoadObjects(), LoadAnnotations(with_mask=True)])
def test_a_tiles_masks_are_crops_of_the_photographs(loader):
    instances = ShapesDataset(1, (128, 192), objects=(5, 5)).get_data_info(0)["instances"]
    for item in instances:
        item["mask"] = [item["mask"][0].round().tolist()]
    instances[0]["mask"] = to_rle(instances[0]["mask"], 128, 192)
    whole = LoadObjects()(photograph(instances))["gt_masks"].to_ndarray()
    np.random.seed(0)
    for _ in range(8):
        tile = loader(RandomTile(64)(photograph(instances)))
        left, top = tile["img"][0, 0, :2].astype(int)
        expected = whole[:, top : top + 64, left : left + 64].any(0)
        assert tile["gt_masks"].to_ndarray().shape[1:] == (64, 64)
        # pycocotools rounds a negative corner towards zero, by a fifth of a pixel.
        assert (tile["gt_masks"].to_ndarray().any(0) != expected).sum() <= 12


def test_tiles_with_objects_are_preferred_and_slivers_ignored():
    boxes = [70, 10, 90, 30], [120, 10, 160, 30]
    instances = [{"bbox": box, "ignore_flag": 0} for box in boxes]
    np.random.seed(0)
    tiles = [RandomTile(64, 0, empty_weight=0)(photograph(instances)) for _ in range(12)]
    by_corner = {tuple(tile["img"][0, 0, :2]): tile["instances"] for tile in tiles}
    assert by_corner == {
        (64, 0): [
            {"bbox": [6, 10, 26, 30], "ignore_flag": 0},
            {"bbox": [56, 10, 64, 30], "ignore_flag": 1},
        ],
        (128, 0): [{"bbox": [0, 10, 32, 30], "ignore_flag": 0}],
    }
    assert RandomTile(64, empty_weight=0)(photograph([]))["instances"] == []
    assert RandomTile(64, whole=1)(photograph(instances))["img"].shape[:2] == (128, 192)


def test_it_must_come_before_the_objects_are_loaded():
    with pytest.raises(InputError, match="before its objects"):
        RandomTile(64)(LoadObjects()(photograph([])))
