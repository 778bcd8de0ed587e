"""Traced polygons, filled again by pycocotools and by OpenCV."""

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask
from scipy import ndimage
from skimage import draw
from skimage.measure import find_contours

from sampfx.ops.masks.polygons import _follow_sides, join_polygons, trace_inclusive, trace_polygons


def fill(polygons, shape):
    parts = coco_mask.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *shape)
    return coco_mask.decode(coco_mask.merge(parts)).astype(bool)


@pytest.mark.parametrize("box", [(0, 0, 9, 7), (3, 2, 4, 3), (0, 4, 9, 5), (2, 1, 6, 6)])
def test_a_rectangle_comes_back_exactly(box):
    mask = np.zeros((7, 9), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    (polygon,) = trace_polygons(mask)
    assert 3 <= len(polygon) <= 8
    np.testing.assert_array_equal(fill([polygon], mask.shape), mask)


def test_holes_and_islands_survive_in_one_polygon():
    mask = np.zeros((30, 50), bool)
    mask[2:28, 2:28], mask[8:22, 8:22], mask[12:18, 12:18], mask[5:15, 38:48] = 1, 0, 1, 1
    polygons = trace_polygons(mask)
    assert len(polygons) == 3
    np.testing.assert_array_equal(fill(polygons, mask.shape), mask)
    np.testing.assert_array_equal(fill([join_polygons(polygons)], mask.shape), mask)


def test_a_disc_has_no_stairs():
    mask = np.zeros((100, 100), bool)
    mask[draw.disk((50, 50), 45)] = True
    (polygon,) = trace_polygons(mask)
    assert len(polygon) < 100
    assert (fill([polygon], mask.shape) != mask).sum() < 0.01 * mask.sum()


@pytest.mark.parametrize("seed", range(3))
def test_ragged_masks_keep_their_pixels(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(60, 80)), 2) > 0
    filled = fill([join_polygons(trace_polygons(mask))], mask.shape)
    assert (filled & mask).sum() / (filled | mask).sum() > 0.995


def test_an_empty_mask_has_none():
    assert trace_polygons(np.zeros((3, 3), bool)) == []


def opencv_iou(mask):
    """As Ultralytics fills a label: its corners are cut to whole numbers."""
    polygon = trace_inclusive(mask)
    assert len(polygon) >= 3
    filled = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [polygon.astype(np.int32)], 1) > 0
    return (filled & mask).sum() / (filled | mask).sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_walk_gives_the_rings_of_marching_squares(seed):
    mask = np.pad(np.random.default_rng(seed).random((12, 15)) > 0.45, 1)
    points, ends = _follow_sides(mask.astype(np.uint8))
    ours = {frozenset(map(tuple, ring.tolist())) for ring in np.split(points, ends[:-1])}
    rings = find_contours(mask, 0.5)
    assert ours == {frozenset(map(tuple, (ring[:, ::-1] - 0.5).tolist())) for ring in rings}


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (2, 2), (33, 33)])
def test_opencv_fills_a_rectangle_exactly(size):
    assert opencv_iou(np.pad(np.ones(size, bool), 2)) == 1


@pytest.mark.parametrize("seed", range(10))
def test_specks_and_holes_cost_opencv_little(seed):
    random, mask = np.random.default_rng(seed), np.zeros((300, 400), bool)
    mask[draw.disk((150, 200), 19 + seed**2)] = True
    mask[random.integers(140, 160, 9), random.integers(190, 210, 9)] = False
    mask[random.integers(0, 300, 12), random.integers(0, 400, 12)] = True
    assert opencv_iou(mask) > 0.985


def test_a_part_that_is_worth_its_line_is_kept():
    mask = np.zeros((40, 120), bool)
    mask[:, :30] = mask[10:30, 60:80] = True
    assert opencv_iou(mask) == 1600 / 1630
