"""Between packed masks and square grids that lie over windows of the image.

Shapes: N or K windows, xyxy and continuous; grids of M x M cells.
"""

import math

import numpy as np
from numba import njit

from sampfx.ops.grids import Grids, grid_of
from sampfx.ops.masks.bitmasks import (
    Packed,
    allocate,
    at,
    column_edges,
    fill_rows,
    for_each,
    locate,
)


def paste(grids: Grids, windows: np.ndarray, height: int, width: int, threshold: float) -> Packed:
    """Set the pixels whose centre lies in the window and whose logit is above the threshold.

    Args:
        grids: Finite logits at the cells' centres. Interpolated bilinearly, and
            constant from the outermost centres to the window's edge.
        windows: (N, 4) finite float64.
    """
    boxes = np.zeros((len(windows), 4), np.int64)
    for_each(_reach, len(windows), grids, windows, np.float32(threshold), height, width, boxes)
    masks = allocate(boxes, height, width)
    for_each(_paste, len(windows), grids, windows, np.float32(threshold), boxes, masks)
    return masks


@njit(cache=True, nogil=True)
def _first_pixel(position: float, low: int, high: int) -> int:
    """Return the first pixel whose centre is not before a position, kept within [low, high]."""
    return math.ceil(min(max(position - 0.5, low), high))


@njit(cache=True, nogil=True)
def _reach(
    start: int,
    stop: int,
    grids: Grids,
    windows: np.ndarray,
    threshold: float,
    height: int,
    width: int,
    boxes: np.ndarray,
) -> None:
    """Find the pixels that a cell above the threshold has any weight in."""
    for n in range(start, stop):
        logits = grid_of(grids, n)
        rows, columns = logits.shape
        left, top, right, bottom = columns, rows, -1, -1
        for i in range(rows):
            first, last = columns, -1
            for j in range(columns):
                above = logits[i, j] > threshold
                first = min(first, j if above else columns)
                last = max(last, j if above else -1)
            if last >= 0:
                left, top, right, bottom = min(left, first), min(top, i), max(right, last), i
        x0, y0, x1, y1 = windows[n, 0], windows[n, 1], windows[n, 2], windows[n, 3]
        if right >= 0 and x0 < x1 and y0 < y1:
            cell_x, cell_y = (x1 - x0) / columns, (y1 - y0) / rows
            boxes[n, 0] = _first_pixel(max(x0, x0 + (left - 0.5) * cell_x), 0, width)
            boxes[n, 1] = _first_pixel(max(y0, y0 + (top - 0.5) * cell_y), 0, height)
            boxes[n, 2] = _first_pixel(min(x1, x0 + (right + 1.5) * cell_x), 0, width)
            boxes[n, 3] = _first_pixel(min(y1, y0 + (bottom + 1.5) * cell_y), 0, height)


@njit(cache=True, nogil=True)
def _paste(
    start: int,
    stop: int,
    grids: Grids,
    windows: np.ndarray,
    threshold: float,
    boxes: np.ndarray,
    masks: Packed,
) -> None:
    words, offsets, crops = masks
    for n in range(start, stop):
        logits = grid_of(grids, n)
        rows, columns = logits.shape
        crossed = np.empty(rows, np.int64)
        origin, stride = locate(offsets, crops, n)
        x0, y0, low, high = windows[n, 0], windows[n, 1], boxes[n, 1], boxes[n, 3]
        cell_x, cell_y = (windows[n, 2] - x0) / columns, (windows[n, 3] - y0) / rows
        j, k, count = -1, -1, 0
        for x in range(crops[n, 0], crops[n, 2]):
            u = min(max((x + 0.5 - x0) / cell_x - 0.5, 0.0), columns - 1.0)
            if int(u) != j:
                # The outline passes only between four cells that are not all on one side.
                j, k, count = int(u), min(int(u) + 1, columns - 1), 0
                previous = 0
                for i in range(rows):
                    above = (logits[i, at(j)] > threshold) + (logits[i, at(k)] > threshold)
                    crossed[at(count)] = i
                    count += (i > 0) & ((above + previous) & 3 != 0)
                    previous = above
            u -= j
            inside = _blend(logits[0, at(j)], logits[0, at(k)], u, threshold) > 0
            top = low
            for c in range(count):
                i = crossed[c]
                lower = _blend(logits[at(i), at(j)], logits[at(i), at(k)], u, threshold)
                if (lower > 0) == inside:
                    continue
                h = at(i - 1)
                upper = _blend(logits[h, at(j)], logits[h, at(k)], u, threshold)
                zero = y0 + (i - 0.5 + upper / (upper - lower)) * cell_y
                if inside:
                    fill_rows(words, origin + x, stride, top, _first_pixel(zero, low, high))
                else:
                    # A centre exactly on the threshold is outside, here as at the run's end.
                    top = math.floor(min(max(zero + 0.5, low), high))
                inside = not inside
            if inside:
                fill_rows(words, origin + x, stride, top, high)


@njit(cache=True, nogil=True)
def _blend(left: float, right: float, weight: float, threshold: float) -> float:
    return (np.float64(left) - threshold) * (1 - weight) + (np.float64(right) - threshold) * weight


def sample(masks: Packed, index: np.ndarray, windows: np.ndarray, size: int) -> np.ndarray:
    """Return the exact share of each cell of window k that mask `index[k]` covers.

    Returns:
        (K, size, size) float32. All zero for a window without area.
    """
    shares = np.zeros((len(index), size, size), np.float32)
    for_each(_sample, len(index), masks, index, windows, shares)
    return shares


@njit(cache=True, nogil=True)
def _sample(
    start: int, stop: int, masks: Packed, index: np.ndarray, windows: np.ndarray, shares: np.ndarray
) -> None:
    words, offsets, crops = masks
    size = shares.shape[1]
    # The change of each cell's share from the cell above it: a run's ends touch two rows each.
    steps = np.empty((size + 2, size))
    for k in range(start, stop):
        n = index[k]
        x0, y0, x1, y1 = windows[k, 0], windows[k, 1], windows[k, 2], windows[k, 3]
        if x1 <= x0 or y1 <= y0:
            continue
        origin, stride = locate(offsets, crops, n)
        scale_x, scale_y = size / (x1 - x0), size / (y1 - y0)
        edges = np.empty((crops[n, 3] - crops[n, 1]) * 64 + 1, np.int64)
        for i in range(size + 2):
            for j in range(size):
                steps[i, j] = 0.0
        first = math.floor(min(max(x0, crops[n, 0]), crops[n, 2]))
        for x in range(first, math.ceil(max(min(x1, crops[n, 2]), crops[n, 0]))):
            left, right = max((x - x0) * scale_x, 0.0), min((x + 1 - x0) * scale_x, size)
            for e in range(
                column_edges(words, origin + x, stride, crops[n, 1], crops[n, 3], edges)
            ):
                v = min(max((edges[e] - y0) * scale_y, 0.0), size)
                i, sign = int(v), 1 - 2 * (e & 1)
                for j in range(int(left), math.ceil(right)):
                    weight = sign * (min(right, j + 1) - max(left, j))
                    steps[at(i), at(j)] += weight * (i + 1 - v)
                    steps[at(i + 1), at(j)] += weight * (v - i)
        for i in range(size):
            for j in range(size):
                share = steps[i, j]
                steps[i + 1, j] += share
                # Rounding must not leave a trace in a cell that the mask does not touch.
                shares[k, i, j] = min(share, 1.0) if share > 1e-9 else 0.0
