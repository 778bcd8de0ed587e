"""The union of superpixels that fits an object best: a training target, and the AIoU."""

import numpy as np
from numba import njit

from sampfx.errors import InputError


def best_cover(inside: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Choose the superpixels whose union has the highest IoU with an object.

    Args:
        inside: (S,) pixels of each superpixel that lie in the object.
        areas: (S,) pixels of each superpixel.

    Returns:
        (S,) bool, the smallest such set. All false for an empty object.
    """
    return best_covers(inside, areas, np.array([0, len(inside)]), np.array([np.sum(inside)]))


def best_covers(
    inside: np.ndarray, areas: np.ndarray, offsets: np.ndarray, object_areas: np.ndarray
) -> np.ndarray:
    """`best_cover` for N objects, each with its own candidates among P in all.

    Args:
        inside: (P,) pixels of each candidate superpixel that lie in its object.
        areas: (P,) pixels of each candidate.
        offsets: (N + 1,) object n has the candidates `offsets[n]:offsets[n + 1]`.
        object_areas: (N,) pixels of each object, with those that no candidate reaches.

    Returns:
        (P,) bool.
    """
    inside, areas, object_areas = (
        np.array(values, np.float64) for values in (inside, areas, object_areas)
    )
    offsets = np.array(offsets, np.int64)
    if inside.ndim != 1 or inside.shape != areas.shape:
        raise InputError(f"inside and areas must both be (P,), got {inside.shape}, {areas.shape}")
    if object_areas.ndim != 1 or offsets.shape != (len(object_areas) + 1,):
        raise InputError(f"{object_areas.size} objects need one offset more, got {offsets.shape}")
    if offsets[0] != 0 or offsets[-1] != len(inside) or (np.diff(offsets) < 0).any():
        raise InputError(f"offsets must rise from 0 to {len(inside)}")
    return _choose(inside, np.maximum(areas - inside, 0), offsets, object_areas)


@njit(cache=True, nogil=True)
def _choose(
    inside: np.ndarray, outside: np.ndarray, offsets: np.ndarray, object_areas: np.ndarray
) -> np.ndarray:
    # A superpixel helps exactly if inside / outside exceeds the best IoU. Applying that rule to
    # the IoU so far raises it until it is the best (Dinkelbach's method): a few passes, no sort.
    chosen = np.zeros(len(inside), np.bool_)
    for n in range(len(object_areas)):
        shared, union = 0.0, 1.0
        while True:
            next_shared, next_union = 0.0, object_areas[n]
            for p in range(offsets[n], offsets[n + 1]):
                chosen[p] = inside[p] * union > outside[p] * shared
                if chosen[p]:
                    next_shared += inside[p]
                    next_union += outside[p]
            if not next_shared * union > shared * next_union:
                break
            shared, union = next_shared, next_union
    return chosen
