"""Remove the specks of packed masks and fill their pinholes.

Both are connected components, found by a union-find over the runs of the columns. Parts are
8-connected and holes 4-connected, so that a diagonal line is one part and divides two holes.
"""

import numpy as np
from numba import njit

from sampfx.ops.masks.bitmasks import Packed, column_edges, fill_rows, for_each, locate, popcount

# The columns of a table of runs.
COLUMN, TOP, BOTTOM, PARENT, AREA = range(5)


def despeckle(masks: Packed, limits: np.ndarray) -> Packed:
    """Fill the holes of mask n, and drop its parts, that have fewer than `limits[n]` pixels.

    A mask's largest part always stays. A gap that reaches the image's edge is no hole.
    """
    cleaned = Packed(masks.words.copy(), masks.offsets, masks.crops)
    for_each(_despeckle, len(limits), cleaned, limits.astype(np.int64))
    return cleaned


@njit(cache=True, nogil=True)
def _despeckle(start: int, stop: int, masks: Packed, limits: np.ndarray) -> None:
    words, offsets, crops = masks
    for n in range(start, stop):
        if limits[n] <= 1 or offsets[n] == offsets[n + 1]:
            continue
        origin, stride = locate(offsets, crops, n)
        gaps = _components(masks, n, True)
        for k in range(1, len(gaps)):
            if gaps[k, PARENT] and gaps[gaps[k, PARENT], AREA] < limits[n]:
                fill_rows(words, origin + gaps[k, COLUMN], stride, gaps[k, TOP], gaps[k, BOTTOM])
        runs = _components(masks, n, False)
        limit = min(limits[n], runs[:, AREA].max())
        for k in range(offsets[n], offsets[n + 1]):
            words[k] = 0
        for k in range(1, len(runs)):
            if runs[runs[k, PARENT], AREA] >= limit:
                fill_rows(words, origin + runs[k, COLUMN], stride, runs[k, TOP], runs[k, BOTTOM])


@njit(cache=True, nogil=True)
def _components(masks: Packed, n: int, of_gaps: bool) -> np.ndarray:
    """The runs of mask n, or the gaps around them, each with its component's first as `PARENT`.

    That first one holds the component's `AREA`. Row 0 stands for what lies around the crop.
    """
    words, offsets, crops = masks
    origin, stride = locate(offsets, crops, n)
    left, top, right, bottom = crops[n, 0], 64 * crops[n, 1], crops[n, 2], 64 * crops[n, 3]
    room = 1 + right - left
    for k in range(offsets[n], offsets[n + 1]):
        room += popcount(words[k] & ~(words[k] << np.uint64(1)))
    runs, edges = np.zeros((room, 5), np.int64), np.empty(bottom - top + 3, np.int64)
    before, count, touching = 1, 1, 0 if of_gaps else 1
    for x in range(left, right):
        found = column_edges(words, origin + x, stride, crops[n, 1], crops[n, 3], edges[1:])
        edges[0], edges[found + 1] = top, bottom
        first = count
        for e in range(touching, found + 1, 2):
            low, high = edges[e], edges[e + 1]
            if low == high:
                continue
            runs[count, COLUMN], runs[count, TOP], runs[count, BOTTOM] = x, low, high
            is_outer = of_gaps and (e == 0 or e == found or x == left or x == right - 1)
            runs[count, PARENT] = 0 if is_outer else count
            while before < first and runs[before, BOTTOM] + touching <= low:
                before += 1
            for other in range(before, first):
                if runs[other, TOP] >= high + touching:
                    break
                a, b = _root(runs, other), _root(runs, count)
                runs[max(a, b), PARENT] = min(a, b)
            count += 1
        before = first
    for k in range(1, count):
        runs[k, PARENT] = runs[runs[k, PARENT], PARENT]  # a parent comes before its children
        runs[runs[k, PARENT], AREA] += runs[k, BOTTOM] - runs[k, TOP]
    return runs[:count]


@njit(cache=True, nogil=True)
def _root(runs: np.ndarray, k: int) -> int:
    while runs[k, PARENT] != k:
        runs[k, PARENT] = runs[runs[k, PARENT], PARENT]
        k = runs[k, PARENT]
    return k
