"""Object properties against cases worked by hand and against slow references."""

import math

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import color, data, draw, measure
from skimage.feature import graycomatrix, graycoprops

from sampfx.evaluation.properties import (
    EMPTY_BIN,
    colour_contrast,
    correlations,
    equal_bins,
    object_properties,
    shape_properties,
    textureness,
)
from sampfx.structures.masks import CompactMasks


def ellipse(shape, *arguments, **options):
    mask = np.zeros(shape, bool)
    mask[draw.ellipse(*arguments, shape=shape, **options)] = True
    return mask


def test_colour_contrast_by_hand():
    image, mask = np.zeros((1, 30, 3), np.uint8), np.arange(30)[None] < 5
    image[:, 15:] = [255, 0, 0]  # beyond the surround
    assert colour_contrast(image, mask) == 0
    # White and black differ only in L, where each fills a bin that the other leaves empty.
    image[mask] = 255
    assert colour_contrast(image, mask) == pytest.approx(2 * math.log(1 + 1 / EMPTY_BIN))


def test_textureness_by_hand():
    image, mask = np.zeros((8, 12, 3), np.uint8), np.zeros((8, 12), bool)
    image[:, 6:], mask[:, :6] = 255, True  # what lies outside does not count
    assert textureness(image, mask) == 0
    image[::2, :6] = 10
    assert textureness(image, mask) == 100


def test_appearance_equals_scikit_images():
    image = data.astronaut()[:240:2, 100:340:2].copy()
    mask = ellipse((120, 120), 55, 62, 36, 24, rotation=0.5)
    values = object_properties(CompactMasks.from_dense([mask]), image)

    lab = color.rgb2lab(image) * [2.55, 1, 1] + [0.5, 128.5, 128.5]
    surround = ndimage.binary_dilation(mask, ellipse((21, 21), 10, 10, 10.01, 10.01)) & ~mask
    inside, outside = (
        np.concatenate([np.histogram(c, 16, (0, 256))[0] / len(c) for c in lab[region].T]) + 1e-4
        for region in (mask, surround)
    )
    divergence = (inside * np.log(inside / outside) + outside * np.log(outside / inside)).sum()
    assert values["colour contrast"][0] == pytest.approx(divergence, rel=0.03)

    # Level 256 marks what is outside, and is cut from the matrices.
    grey = np.where(mask, np.rint(image @ [0.299, 0.587, 0.114]), 256).astype(np.uint16)
    assert round(math.sqrt(mask.sum())) == 52
    matrices = graycomatrix(grey, [2, 3, 7], np.arange(4) * np.pi / 4, 257, symmetric=True)
    contrast = graycoprops(matrices[:256, :256], "contrast").max()
    assert values["textureness"][0] == pytest.approx(contrast, rel=1e-3)


def test_shapes_by_hand():
    assert shape_properties(ellipse((99, 99), 49, 49, 45, 45)) == pytest.approx((1, 1, 0), abs=0.02)
    # Half-axes 50 and 30 give a perimeter of 255.27.
    expected = 4 * math.pi**2 * 1500 / 255.27**2, 1, 0.8
    slanted = ellipse((120, 120), 60, 60, 50, 30, rotation=0.4)
    assert shape_properties(slanted) == pytest.approx(expected, abs=0.02)
    two_bars = np.ones((10, 30), bool)
    two_bars[:, 10:20] = False
    smaller, larger = np.sort(np.linalg.eigvalsh(np.cov(np.nonzero(two_bars))))
    assert shape_properties(two_bars)[1:] == pytest.approx((2 / 3, math.sqrt(1 - smaller / larger)))


@pytest.mark.parametrize("seed", range(40))
def test_shapes_equal_scikit_images(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 40, 2)) < random.random() ** 4
    mask.flat[random.integers(mask.size)] = True
    (region,) = measure.regionprops(mask.view(np.uint8))
    compactness = min(4 * math.pi * region.area / region.perimeter_crofton**2, 1)
    expected = compactness, region.solidity, region.eccentricity
    assert shape_properties(mask) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("size", [(1, 1), (1, 40), (12, 12)])
def test_one_pixel_a_line_no_pixel_and_the_whole_image_are_finite(size):
    masks = np.zeros((4, *size), bool)
    masks[0, -1, -1] = masks[1, 0] = masks[3] = True
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    values = np.array(list(object_properties(CompactMasks.from_dense(masks), image).values()))
    assert np.isfinite(values).all()
    assert values[1:, 0].tolist() == values[1:, 2].tolist() == [0, 1, 1, 0]


def test_bins_are_equal_and_ordered():
    values = np.random.default_rng(0).integers(0, 20, 101).astype(float)
    bins = equal_bins(values)
    assert sorted(np.bincount(bins)) == [12] * 3 + [13] * 5
    assert all(values[bins == n].max() <= values[bins == n + 1].min() for n in range(7))
    assert equal_bins(np.array([5, np.nan, 2])).tolist() == [1, -1, 0]


def test_correlations():
    matrix = correlations(np.array([[1, 2, 3, 9], [1, 3, 2, np.nan], [4, 4, 4, 4]]))
    assert matrix[0, 1] == pytest.approx(0.5)
    assert np.isnan(matrix[2]).all()
    values = np.random.default_rng(0).random((2, 30))
    assert correlations(values)[1, 0] == pytest.approx(stats.pearsonr(*values)[0])
