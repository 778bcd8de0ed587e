"""Random polygons, sound and damaged. Their usual forms are in test_annotations.py."""

from collections import Counter

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.annotations.outlines import read_polygons, to_rle
from sampfx.structures.masks import CompactMasks

BAD = [np.nan, np.inf, -np.inf, 2**31, -(2**31), 1e308, 10**400, None, "x", [1], {}]


def test_polygons_are_filled_as_by_pycocotools_or_refused():
    rng = np.random.default_rng(0)
    for _ in range(500):
        size = rng.integers(1, 70, 2).tolist()
        # Rounding repeats points, and the widest spread leaves the image on every side.
        spread, lengths = rng.choice([1, 30, 900]), 2 * rng.integers(3, 9, rng.integers(1, 4))
        parts = [rng.normal(20, spread, n).round(rng.integers(3)).tolist() for n in lengths]
        ours = to_rle(read_polygons([*parts, [1, 2]], *size, Counter()), *size)
        theirs = coco_mask.decode(coco_mask.frPyObjects(parts, *size)).any(axis=2)
        np.testing.assert_array_equal(CompactMasks.from_rles([ours]).to_dense()[0], theirs)

        parts[-1][rng.integers(lengths[-1])] = BAD[rng.integers(len(BAD))]
        with pytest.raises(InputError, match="a polygon"):
            read_polygons(parts, *size, Counter())
