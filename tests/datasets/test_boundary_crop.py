import numpy as np
import pytest

from sampfx.datasets import RandomBoundaryCrop


@pytest.mark.parametrize("ratio", [0.1, 0.6, 1, 1.7])
def test_labels_stay_on_their_pixels(ratio):
    np.random.seed(0)
    labels = np.indices((90, 120), np.int32)[1]
    image = np.dstack([labels] * 3).astype(np.float32)
    crop = RandomBoundaryCrop(32, (ratio, ratio))({"img": image, "gt_seg_map": labels})
    assert crop["img"].shape[:2] == crop["gt_seg_map"].shape == crop["img_shape"] == (32, 32)
    assert np.abs(crop["img"][..., 0] - crop["gt_seg_map"]).max() <= 0.5


def test_crops_seek_a_boundary():
    np.random.seed(0)
    labels = np.zeros((64, 64), np.int32)
    labels[50:] = 1
    transform = RandomBoundaryCrop(16, attempts=200)
    for _ in range(5):
        crop = transform({"img": np.zeros((64, 64, 3), np.uint8), "gt_seg_map": labels})
        assert set(crop["gt_seg_map"].ravel()) == {0, 1}


def test_turned_labels_stay_on_their_pixels_and_are_unknown_outside():
    np.random.seed(0)
    labels = np.indices((40, 40), np.int32)[1]
    image = np.dstack([labels] * 3).astype(np.float32)
    crop = RandomBoundaryCrop(48, rotate=True)({"img": image, "gt_seg_map": labels})
    turned, known = crop["gt_seg_map"], crop["gt_seg_map"] >= 0
    assert 0.7 < known.mean() < 1 and np.ptp(turned[12:36, 24]) > 2
    assert np.abs(crop["img"][..., 0] - turned)[known].max() <= 0.55
