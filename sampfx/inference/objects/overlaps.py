"""How an image's N masks lie on each other."""

from collections.abc import Callable

import numpy as np

from sampfx.ops.masks.mask_overlap import overlapping_boxes, paired_intersections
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

    def near(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The rising positions of mask n and those near it, and what each shares with it."""
        pairs = slice(self._starts[n], self._starts[n + 1])
        return self.second[pairs], self.pixels[pairs]

    def rivals(self, n: int) -> np.ndarray:
        """The masks that share much of themselves or of mask n: its copies, parts and clumps."""
        others, pixels = self.near(n)
        return others[pixels > MAX_TAKEN * np.minimum(self.areas[n], self.areas[others])]

    def lies_upon(self, n: int, others: np.ndarray) -> np.ndarray:
        """Whether mask n is so much smaller than each of the others that it is no part of it."""
        return self.areas[n] < UPON * self.areas[others]

    def owners(
        self,
        scores: np.ndarray,
        stays: Callable[[int, np.ndarray], np.ndarray] | None = None,
        is_clump: Callable[[int, np.ndarray], bool] | None = None,
    ) -> np.ndarray:
        """Take the best mask, drop its rivals, and repeat. Returns those taken, best first.

        Args:
            stays: Which rivals of a mask stay all the same. By default those that it lies upon.
            is_clump: Whether a mask gives way to the separate masks in it, which come best first.
        """
        is_left, owners = np.ones(len(scores), bool), []
        for n in np.argsort(-scores, kind="stable").tolist():
            if not is_left[n]:
                continue
            is_left[n] = False
            if is_clump and is_clump(n, self._members(n, scores, is_left)):
                continue
            owners.append(n)
            rivals = self.rivals(n)
            is_left[rivals] &= (stays or self.lies_upon)(n, rivals)
        return np.array(owners, np.int64)

    def _members(self, n: int, scores: np.ndarray, is_left: np.ndarray) -> np.ndarray:
        others, pixels = self.near(n)
        areas, members, taken = self.areas[others], [], set()
        inside = others[is_left[others] & (pixels > SAME * areas) & (areas < SAME * self.areas[n])]
        for member in inside[np.argsort(-scores[inside], kind="stable")].tolist():
            if member not in taken:
                members.append(member)
                taken.update(self.rivals(member).tolist())
        return np.array(members, np.int64)
