"""Judge the cells of a fine map by linear classifiers that vary over their windows.

Shapes: N windows, xyxy in cells; a map of h x w x C; fields of F x F weights and G x G biases.
"""

import numpy as np
from numba import njit

from sampfx.ops.grids import Grids, grid_of, tap
from sampfx.ops.masks.bitmasks import at, for_each, offsets_of

OUTSIDE = -12.0  # the logit beyond a window


def classify_cells(
    fine: np.ndarray, weights: np.ndarray, biases: np.ndarray, windows: np.ndarray
) -> tuple[Grids, np.ndarray]:
    """The logits of the cells that each window touches, and the (N, 4) boxes of those cells.

    Args:
        weights: (N, F, F, C), stretched bilinearly over the window, as are the (N, G, G) biases.
    """
    limits = np.array(fine.shape[1::-1])
    low = np.floor(windows[:, :2]).clip(0, limits - 1).astype(np.int64)
    high = np.ceil(windows[:, 2:]).clip(low + 1, limits).astype(np.int64)
    shapes = np.ascontiguousarray((high - low)[:, ::-1])
    offsets = offsets_of(shapes.prod(1))
    grids = Grids(np.empty(offsets[-1], np.float32), offsets[:-1], shapes)
    arrays = (np.require(part, np.float32, ["C", "W"]) for part in (fine, weights, biases))
    for_each(_classify, len(windows), *arrays, windows - np.tile(low, 2), low, grids)
    return grids, np.concatenate([low, high], 1)


@njit(cache=True, nogil=True, fastmath=True)
def _classify(
    start: int,
    stop: int,
    fine: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    windows: np.ndarray,
    corners: np.ndarray,
    grids: Grids,
) -> None:
    size, channels = weights.shape[2:]
    row, bias_row = np.empty((size, channels), np.float32), np.empty(biases.shape[2], np.float32)
    for n in range(start, stop):
        logits = grid_of(grids, n)
        left, top, right, bottom = windows[n, 0], windows[n, 1], windows[n, 2], windows[n, 3]
        for y in range(logits.shape[0]):
            a, b, v = tap(y, top, bottom, size)
            for j in range(size):
                for c in range(channels):
                    row[j, c] = weights[n, at(a), j, c] * (1 - v) + weights[n, at(b), j, c] * v
            a, b, v = tap(y, top, bottom, len(bias_row))
            for j in range(len(bias_row)):
                bias_row[j] = biases[n, at(a), j] * (1 - v) + biases[n, at(b), j] * v
            for x in range(logits.shape[1]):
                a, b, u = tap(x, left, right, size)
                first = second = np.float32(0)
                for c in range(channels):
                    value = fine[at(corners[n, 1] + y), at(corners[n, 0] + x), c]
                    first, second = first + value * row[at(a), c], second + value * row[at(b), c]
                logit = first + (second - first) * u
                a, b, u = tap(x, left, right, len(bias_row))
                logit += bias_row[at(a)] * (1 - u) + bias_row[at(b)] * u
                inside = left <= x + 0.5 <= right and top <= y + 0.5 <= bottom
                logits[y, x] = logit if inside else OUTSIDE
