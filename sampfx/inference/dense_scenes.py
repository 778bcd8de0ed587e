"""Tell from a first result whether a photograph deserves tiles."""

import math

import numpy as np

from sampfx.inference.objects.rule import NOISE
from sampfx.structures.masks import CompactMasks
from sampfx.structures.tiles import MIN_TILE

# A scene is dense if it has so many separate objects, each under this side in the input's pixels.
MANY, SMALL_SIDE = 50, 36
# Those must reach this share of the score of the tenth proposal, which no single object sets.
CLEAR = 0.65
# Of the side at which the first pass saw the photograph: two tiles span it with their overlap.
TILE_SHARE = 0.575


def closer_tile(masks: CompactMasks, scores: np.ndarray, side: int, input_size: int) -> int | None:
    """The side of the tiles for a dense scene of small objects; None for any other.

    Args:
        side: So many of the photograph's pixels filled the input's longer side in the first pass.
    """
    tile = math.ceil(TILE_SHARE * side)
    if len(scores) < MANY or tile < MIN_TILE:
        return None
    is_small = masks.areas < (SMALL_SIDE * side / input_size) ** 2
    small = np.flatnonzero(is_small & (scores >= max(CLEAR * np.sort(scores)[-10], NOISE)))
    return tile if len(masks[small].nms(scores[small], 0.1, MANY)) == MANY else None
