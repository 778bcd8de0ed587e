"""How an image's N masks lie on each other."""

import numpy as np

from sampfx.ops.mask_overlap import overlapping_boxes, paired_intersections
from sampfx.structures.masks import CompactMasks

# A mask of which another has this share is a copy of it, a part, or a clump that holds it.
MAX_TAKEN = 0.4
# Masks with a higher IoU outline the same thing.
SAME = 0.75
# A mask under this share of another's area may lie upon it, and be no part of it.
UPON = 0.15


class Overlaps:
    """The pixels that each pair of masks shares. Only the pairs that are near take memory."""

    def __init__(self, masks: CompactMasks) -> None:
        self.areas = masks.areas
        self.first, self.second = overlapping_boxes(masks.boxes, masks.boxes)
        self.pixels = paired_intersections(masks.packed, masks.packed, self.first, self.second)
        self._starts = np.searchsorted(self.first, np.arange(len(masks) + 1))

    def of(self, n: int) -> np.ndarray:
        """(N,) what mask n shares with each."""
        pairs, row = slice(*self._starts[n : n + 2]), np.zeros(len(self.areas), np.int64)
        row[self.second[pairs]] = self.pixels[pairs]
        return row

    def apart_from(self, n: int, others: np.ndarray) -> np.ndarray:
        """Whether each of the others shares little of itself and of mask n."""
        return self.of(n)[others] <= MAX_TAKEN * np.minimum(self.areas[n], self.areas[others])

    def members(self, n: int, others: np.ndarray) -> list[int]:
        """Those of the others, best first, that lie in mask n and apart from each other."""
        areas, members = self.areas[others], []
        left = others[(self.of(n)[others] > SAME * areas) & (areas < SAME * self.areas[n])]
        while len(left):
            members.append(left[0])
            left = left[self.apart_from(left[0], left)]
        return members
