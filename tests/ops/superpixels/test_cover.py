import itertools

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.ops.superpixels.cover import best_cover, best_covers


def iou(chosen, inside, areas, object_area):
    chosen = np.array(chosen, bool)
    return inside[chosen].sum() / (object_area + (areas - inside)[chosen].sum())


@pytest.mark.parametrize("seed", range(5))
def test_no_subset_is_better(seed):
    rng = np.random.default_rng(seed)
    offsets = np.cumsum([0, *rng.integers(0, 8, 10)])
    areas = rng.integers(1, 20, offsets[-1])
    inside = rng.integers(0, areas + 1)
    parts = [slice(*pair) for pair in itertools.pairwise(offsets)]
    object_areas = [inside[part].sum() + rng.integers(1, 30) for part in parts]
    chosen = best_covers(inside, areas, offsets, object_areas)
    for part, area in zip(parts, object_areas, strict=True):
        subsets = itertools.product([0, 1], repeat=part.stop - part.start)
        best = max(iou(subset, inside[part], areas[part], area) for subset in subsets)
        assert iou(chosen[part], inside[part], areas[part], area) == pytest.approx(best)


def test_takes_a_superpixel_that_is_mostly_outside_if_that_helps():
    assert best_cover(np.array([1, 9, 0]), np.array([1, 20, 5])).tolist() == [True, True, False]


def test_empty_object_and_no_superpixels():
    assert best_cover(np.zeros(3), np.ones(3)).tolist() == [False] * 3
    assert best_cover(np.zeros(0), np.zeros(0)).shape == (0,)


def test_offsets_beyond_the_candidates_are_refused():
    with pytest.raises(InputError, match="offsets"):
        best_covers(np.ones(2), np.ones(2), [0, 3], [2])
