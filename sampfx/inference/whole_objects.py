"""One mask per object, by the object scores of a network that has learnt what a whole object is.

Shapes: N proposals, in any order; K objects.
"""

import numpy as np

from sampfx.inference.objects import area_range, without_shared_pixels
from sampfx.inference.overlaps import UPON, Overlaps
from sampfx.structures.masks import CompactMasks


def whole_objects(
    masks: CompactMasks,
    scores: np.ndarray,
    threshold: float | None = None,
    min_area: float | None = None,
    max_area: float | None = None,
    min_score: float | None = None,
) -> tuple[np.ndarray, CompactMasks]:
    """The surest mask owns its place. Of the owners, as many are kept as promise the best F1.

    Args:
        scores: (N,) object scores.
        threshold: Under it, nothing is an object even in an empty image.
        min_area: In pixels. This and `max_area` hold for the masks that are returned.
        min_score: Keep all owners from this score, and no others.

    Returns:
        Their (K,) positions, best first, and their masks, of which no two share a pixel.
    """
    low, high = area_range(min_area, max_area)
    least = (threshold or 0) if min_score is None else min_score
    usable = (masks.areas >= low) & (masks.areas <= high) & (scores.astype(np.float64) >= least)
    order = np.argsort(-scores, kind="stable")
    order = order[usable[order]]
    order = order[_owners(masks[order])]
    if min_score is None:
        order = order[: _best_count(scores[order])]
    # The smaller first, so that one that lies upon another keeps its pixels.
    order = order[np.argsort(masks.areas[order], kind="stable")]
    kept, separate = without_shared_pixels(masks[order], low)
    ranks = np.lexsort([order[kept], -scores[order[kept]]])
    return order[kept][ranks], separate[ranks]


def _owners(masks: CompactMasks) -> np.ndarray:
    """Of masks that come best first, those that are no copy, part or clump of a better one.

    A much larger mask is what the better one lies upon, and stays.
    """
    overlaps, left, owners = Overlaps(masks), np.arange(len(masks)), []
    while len(left):
        best, left = left[0], left[1:]
        owners.append(best)
        under = overlaps.areas[best] < UPON * overlaps.areas[left]
        left = left[overlaps.apart_from(best, left) | under]
    return np.array(owners, np.int64)


def _best_count(chances: np.ndarray) -> int:
    """How many of these falling chances to take for the highest expected F1.

    So a faint mask is dropped among clear objects, and kept in a photograph where all are faint.
    """
    expected = chances.cumsum() / (np.arange(1, len(chances) + 1) + chances.sum())
    return int(np.append(0, expected).argmax())
