"""One mask per object, by the object scores of a network that has learnt what a whole object is."""

import numpy as np

from sampfx.inference.objects.choice import choose_objects
from sampfx.structures.masks import CompactMasks


def whole_objects(
    masks: CompactMasks, scores: np.ndarray, floor: float | None = None, *limits: float | None
) -> tuple[np.ndarray, CompactMasks]:
    """`choose_objects` with its three `limits`, for a model whose threshold is only a floor."""
    return choose_objects(masks, scores, None, *limits, floor=floor or 0)
