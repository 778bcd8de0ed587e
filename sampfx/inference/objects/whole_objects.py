"""One mask per object, by the object scores of a network that has learnt what a whole object is.

Shapes: N proposals, in any order; K objects.
"""

import numpy as np

from sampfx.inference.objects.choice import separated, within_areas
from sampfx.inference.objects.overlaps import Overlaps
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
        min_score: Keep all owners from this score, and no others.

    The areas and the result are those of `choose_objects`.
    """
    least = (threshold or 0) if min_score is None else min_score
    order = within_areas(masks, scores, min_area, max_area)
    order = order[scores[order].astype(np.float64) >= least]
    order = order[Overlaps(masks[order]).owners(scores[order])]
    if min_score is None:
        order = order[: _best_count(scores[order])]
    # The smaller first, so that one that lies upon another keeps its pixels.
    order = order[np.argsort(masks.areas[order], kind="stable")]
    return separated(masks, scores, order, min_area)


def _best_count(chances: np.ndarray) -> int:
    """How many of these falling chances to take for the highest expected F1.

    So a faint mask is dropped among clear objects, and kept in a photograph where all are faint.
    """
    expected = chances.cumsum() / (np.arange(1, len(chances) + 1) + chances.sum())
    return int(np.append(0, expected).argmax())
