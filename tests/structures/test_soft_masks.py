import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.ops.grids import stacked
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks

SIZE = 70, 45


def random_masks(count, shape):
    random = np.random.default_rng(count)
    corners, logits = random.uniform(-10, 30, (count, 2)), random.normal(size=(count, *shape))
    windows = np.hstack([corners, corners + random.uniform(15, 50, (count, 2))])
    return SoftMasks.of(windows, np.arange(count), logits), logits


@pytest.mark.parametrize("index", [slice(1, 4), [4, 0, 0], np.arange(5) % 2 == 0, slice(0)])
def test_chosen_masks_paste_as_their_own_logits_do(index):
    masks, logits = random_masks(5, (6, 4))
    expected = CompactMasks.paste(
        logits[index] - np.log(0.7 / 0.3), 2 * masks.windows[index], *SIZE
    )

    chosen = masks[index].scaled(np.full(4, 2))

    assert chosen.paste(SIZE, 0.7).to_rles() == expected.to_rles()
    assert np.array_equal(chosen.levels, np.arange(5)[index])


def test_replacing_keeps_the_order_and_leaves_the_original_alone():
    (masks, _), (others, logits) = random_masks(5, (6, 4)), random_masks(2, (9, 11))
    before = masks.paste(SIZE).to_dense()

    found = masks.replaced(np.array([3, 1]), stacked(logits), others.windows).paste(SIZE)

    expected = before.copy()
    expected[[3, 1]] = others.paste(SIZE).to_dense()
    assert np.array_equal(found.to_dense(), expected)
    assert np.array_equal(masks.paste(SIZE).to_dense(), before)


def test_windows_that_are_not_finite_are_refused():
    with pytest.raises(InputError):
        SoftMasks.of(np.full((1, 4), np.nan), np.zeros(1), np.zeros((1, 2, 2)))
