import numpy as np
import pytest

from sampfx.ops.masks.pixel_bilateral import pixel_bilateral_masks
from sampfx.structures.masks import CompactMasks
from sampfx.structures.superpixel_stack import SuperpixelStack


def slow_mask(scores, rgb, low, high, sigma, threshold):
    places, filtered = np.indices(scores.shape).transpose(1, 2, 0), scores.copy()
    for y, x in np.argwhere((scores > low) & (scores <= high)):
        near = np.abs(places - (y, x)).sum(2) <= 2
        weights = np.exp(-(((rgb[near] / 255 - rgb[y, x] / 255) ** 2).sum(1)) / (2 * sigma**2))
        filtered[y, x] = np.average(scores[near], weights=weights)
    return filtered > threshold


@pytest.mark.parametrize("threshold", [0.1, 0.3])
def test_it_equals_a_slow_filter_of_the_dense_scores(threshold):
    random = np.random.default_rng(0)
    rgb = random.integers(100, 140, (70, 12, 3), np.uint8)
    maps = [np.arange(n * 4).reshape(n, 4).repeat(70 // n, 0).repeat(3, 1) for n in (14, 7)]
    stack, levels = SuperpixelStack(np.stack(maps), rgb), np.array([0, 1, 0])
    members, offsets = np.r_[10:54, 56:84], np.array([0, 44, 72, 72])
    scores = random.uniform(0, 0.7, len(members)).astype(np.float32)
    bilateral = 0.25, 0.4, 0.08

    packed = pixel_bilateral_masks(
        scores, offsets, members, levels, stack.labels, stack.boxes, rgb, bilateral, threshold
    )

    for n, mask in enumerate(CompactMasks(packed, *stack.size).to_dense()):
        known, own = np.zeros(len(stack)), slice(*offsets[n : n + 2])
        known[members[own]] = scores[own]
        dense = known[stack.labels[levels[n]]]
        assert np.array_equal(mask, slow_mask(dense, rgb, *bilateral, threshold))
        assert n == 2 or threshold < 0.25 or not np.array_equal(mask, dense > threshold)
