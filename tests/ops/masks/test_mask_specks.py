import numpy as np
import pytest
from scipy import ndimage

from sampfx.ops.masks.mask_specks import despeckle
from sampfx.structures.masks import CompactMasks


def slow_despeckle(mask, limit):
    gaps = ndimage.label(~np.pad(mask, 1))[0]
    small = np.bincount(gaps.ravel()) < limit
    small[gaps[0, 0]] = False
    filled = mask | small[gaps][1:-1, 1:-1]
    parts = ndimage.label(filled, np.ones((3, 3)))[0]
    areas = np.bincount(parts.ravel())
    return filled & (areas >= min(limit, areas[1:].max(initial=0)))[parts]


@pytest.mark.parametrize("seed", range(12))
def test_equals_the_slow_reference(seed):
    random = np.random.default_rng(seed)
    size = random.choice([1, 7, 64, 65, 128, 150]), random.integers(1, 90)
    noise = ndimage.gaussian_filter(random.normal(size=(8, *size)), (0, *[seed % 3] * 2))
    dense = noise > np.linspace(-2, 3, 8)[:, None, None] * noise.std()
    limits = random.integers(0, 40, 8)
    masks = CompactMasks.from_dense(dense)
    found = CompactMasks(despeckle(masks.packed, limits), *size).to_dense()
    np.testing.assert_array_equal(found, [*map(slow_despeckle, dense, limits)])
    np.testing.assert_array_equal(masks.to_dense(), dense)


def test_a_true_hole_and_an_occluded_part_stay():
    mask = np.zeros((200, 300), bool)
    mask[20:120, 20:120] = mask[20:120, 140:160] = True
    mask[50:70, 50:70] = False
    speckled = mask.copy()
    speckled[150:153, 10:13], speckled[100:103, 30:33] = True, False
    cleaned = CompactMasks.from_dense(speckled[None]).despeckled()
    np.testing.assert_array_equal(cleaned.to_dense()[0], mask)
