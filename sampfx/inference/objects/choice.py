"""From overlapping proposals to one mask per object.

Shapes: N proposals with (N,) scores, in any order; K objects.
"""

import numpy as np

from sampfx.errors import InputError
from sampfx.inference.objects.overlaps import MAX_TAKEN, Overlaps
from sampfx.inference.objects.rule import likely_objects
from sampfx.structures.masks import CompactMasks

# What a mask costs in the choice between a clump and its members, whose scores are chances.
MASK_COST = 0.15


def choose_objects(
    masks: CompactMasks,
    scores: np.ndarray,
    threshold: float | None = None,
    min_area: float | None = None,
    max_area: float | None = None,
    min_score: float | None = None,
) -> tuple[np.ndarray, CompactMasks]:
    """Choose one mask for each object.

    Args:
        threshold: The score from which a proposal is an object, for a model that knows it. A higher
            one gives the start of what a lower one gives. None judges the image by itself, and 0
            is for masks that were asked for.
        min_area: In pixels. This and `max_area` hold for the masks that are returned.
        min_score: Takes the place of the threshold, be it the model's or the image's.

    Returns:
        Their (K,) positions, best first, and their masks, of which no two share a pixel.
    """
    order = within_areas(masks, scores, min_area, max_area)
    if threshold is None:
        order = order[likely_objects(masks[order], scores[order].astype(np.float64), min_score)]
        # The smaller first, so that one that lies upon another keeps its pixels.
        order = order[np.argsort(masks.areas[order], kind="stable")]
    else:
        least = threshold if min_score is None else min_score
        if threshold > 0:
            order = order[scores[order].astype(np.float64) >= min(least, MASK_COST)]
            order = order[_without_clumps(masks[order], scores[order])]
        order = order[scores[order].astype(np.float64) >= least]
    return separated(masks, scores, order, min_area)


def within_areas(
    masks: CompactMasks, scores: np.ndarray, min_area: float | None, max_area: float | None
) -> np.ndarray:
    """The positions of the masks that have such an area, best first."""
    low, high = area_range(min_area, max_area)
    order = np.argsort(-scores, kind="stable")
    return order[((masks.areas >= low) & (masks.areas <= high))[order]]


def separated(
    masks: CompactMasks, scores: np.ndarray, order: np.ndarray, min_area: float | None
) -> tuple[np.ndarray, CompactMasks]:
    """Let the masks at these positions take their pixels in turn. Returns the rest, best first."""
    kept, separate = without_shared_pixels(masks[order], max(min_area or 0, 1))
    ranks = np.lexsort([order[kept], -scores[order[kept]]])
    return order[kept][ranks], separate[ranks]


def _without_clumps(masks: CompactMasks, chances: np.ndarray) -> np.ndarray:
    """The positions of separate masks. One gives way to those in it if they promise more hits."""
    gains = chances - MASK_COST

    def is_clump(n: int, members: np.ndarray) -> bool:
        members = members[gains[members] > 0]
        return len(members) > 1 and gains[members].sum() > gains[n]

    return Overlaps(masks).owners(chances, is_clump=is_clump)


def area_range(min_area: float | None, max_area: float | None) -> tuple[float, float]:
    """The least and the most pixels of an object."""
    low, high = min_area or 0, np.inf if max_area is None else max_area
    if not (0 <= low <= high and high >= 1):
        raise InputError(f"no mask has an area from {low:g} to {high:g} pixels")
    return max(low, 1), high


def without_shared_pixels(
    masks: CompactMasks, min_area: float = 1, max_taken: float = MAX_TAKEN
) -> tuple[np.ndarray, CompactMasks]:
    """Give each pixel to the first mask that has it, and drop the masks that lose too many.

    Returns:
        The (K,) rising positions of the others, and what is left of them.
    """
    overlaps, areas, is_kept = Overlaps(masks), masks.areas, np.zeros(len(masks), bool)
    parts: dict[int, CompactMasks] = {}
    for n, box in enumerate(masks.boxes.astype(int)):
        others, shared = overlaps.near(n)
        if shared[is_kept[others]].max(initial=0) > max_taken * areas[n]:
            continue
        own, area = masks[n : n + 1], areas[n]
        if before := others[is_kept[others] & (shared > 0)].tolist():
            pixels = CompactMasks.cat([own, *(parts[k] for k in before)]).crop(box).to_dense()
            own = CompactMasks.from_dense(pixels[:1] & ~pixels[1:].any(0))
            own = own.crop((0, 0, masks.width, masks.height) - np.tile(box[:2], 2))
            area = own.areas[0]
        if area >= max((1 - max_taken) * areas[n], min_area):
            parts[n], is_kept[n] = own, True
    return np.flatnonzero(is_kept), CompactMasks.cat([masks[:0], *parts.values()])
