"""From coarse masks to the superpixels under their windows, and back to pixels.

Shapes: L maps of H x W with S superpixels in all; N windows, xyxy in those pixels; a grid of
logits over each, interpolated as `mask_windows.paste` does; P candidates in all, those of
window n being `members[offsets[n]:offsets[n + 1]]`.
"""

import numpy as np
from numba import njit

from sampfx.ops.grids import Grids, grid_of, tap
from sampfx.ops.masks.bitmasks import ONE, Packed, allocate, at, for_each, locate, offsets_of
from sampfx.ops.threads import split_range


def window_pixels(windows: np.ndarray, height: int, width: int) -> np.ndarray:
    """(N, 4) int64 boxes of the pixels whose centre lies in each window."""
    return np.ceil(np.clip(windows - 0.5, 0, [width, height] * 2)).astype(np.int64)


def mask_priors(
    grids: Grids,
    windows: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    ends: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Average the probability p, and the doubt 4p(1 - p), over each superpixel's part in a window.

    It costs a step for each run of equal labels, not for each pixel.

    Args:
        windows: (N, 4) float64.
        levels: (N,) the map of each window.
        labels: (L, H, W) int32 below `count`.
        ends: (L, H, W) as `superpixel_graph.describe` gives them.

    Returns:
        (N + 1,) offsets, (P,) members, (P, 2) float32 means and (P,) pixels inside the window.
    """
    boxes = window_pixels(windows, *labels.shape[1:])
    arrays = grids, windows, boxes, levels, labels, ends
    parts = split_range(lambda start, stop: _priors(start, stop, *arrays, count), len(windows))
    sizes, members, sums = map(np.concatenate, zip(*parts, strict=True))
    return offsets_of(sizes), members, sums[:, 1:] / sums[:, :1], sums[:, 0]


@njit(cache=True, nogil=True)
def _priors(
    start: int,
    stop: int,
    grids: Grids,
    windows: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    ends: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kinds, room = 2, 0
    for n in range(start, stop):
        room += min(count, max(boxes[n, 2] - boxes[n, 0], 0) * max(boxes[n, 3] - boxes[n, 1], 0))
    members, sums = np.empty(room, np.int64), np.empty((room, kinds + 1), np.float32)
    sizes, slots, total = np.zeros(stop - start, np.int64), np.full(count, -1, np.int64), 0
    for n in range(start, stop):
        logits = grid_of(grids, n)
        size, columns = logits.shape
        soft = np.empty((kinds, size, columns), np.float32)
        for i in range(size):
            for j in range(columns):
                q = 1 / (1 + np.exp(-logits[i, j]))
                soft[0, i, j], soft[1, i, j] = q, 4 * q * (1 - q)
        # Each grid row, interpolated at the window's pixel columns and summed from the left.
        running = np.empty((labels.shape[2] + 1, kinds, size))
        left, right, level, first = boxes[n, 0], boxes[n, 2], levels[n], total
        running[left] = 0
        for x in range(left, right):
            a, b, u = tap(x, windows[n, 0], windows[n, 2], columns)
            for k in range(kinds):
                for i in range(size):
                    value = soft[k, i, at(a)] * (1 - u) + soft[k, i, at(b)] * u
                    running[at(x + 1), k, i] = running[at(x), k, i] + value
        for y in range(boxes[n, 1], boxes[n, 3]):
            a, b, v = tap(y, windows[n, 1], windows[n, 3], size)
            x = left
            while x < right:
                s, end = at(labels[level, y, at(x)]), min(ends[level, y, at(x)], right)
                if slots[s] < first:
                    slots[s], members[total] = total, s
                    for k in range(kinds + 1):
                        sums[total, k] = 0
                    total += 1
                p = at(slots[s])
                sums[p, 0] += end - x
                for k in range(kinds):
                    upper = running[at(end), k, at(a)] - running[at(x), k, at(a)]
                    lower = running[at(end), k, at(b)] - running[at(x), k, at(b)]
                    sums[p, k + 1] += upper * (1 - v) + lower * v
                x = end
        sizes[n - start] = total - first
    return sizes, members[:total].copy(), sums[:total].copy()


def paste_corrected(
    grids: Grids,
    windows: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    count: int,
    offsets: np.ndarray,
    members: np.ndarray,
    thresholds: np.ndarray,
) -> Packed:
    """Set the pixels of each window whose logit is above the threshold of their superpixel.

    Args:
        thresholds: (P,) float32. That of a superpixel which is no member is 0.
    """
    boxes = window_pixels(windows, *labels.shape[1:])
    masks = allocate(boxes, *labels.shape[1:])
    changes = count, offsets, members, thresholds
    for_each(_paste, len(windows), grids, windows, boxes, levels, labels, changes, masks)
    return masks


@njit(cache=True, nogil=True)
def _paste(
    start: int,
    stop: int,
    grids: Grids,
    windows: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    changes: tuple,
    masks: Packed,
) -> None:
    words, word_offsets, crops = masks
    count, offsets, members, thresholds = changes
    limits = np.zeros(count, np.float32)
    for n in range(start, stop):
        logits = grid_of(grids, n)
        size, columns = logits.shape
        rows = np.empty((size, labels.shape[2]), np.float32)
        origin, stride = locate(word_offsets, crops, n)
        left, right, level = boxes[n, 0], boxes[n, 2], at(levels[n])
        for p in range(offsets[n], offsets[n + 1]):
            limits[members[p]] = thresholds[p]
        for x in range(left, right):
            a, b, u = tap(x, windows[n, 0], windows[n, 2], columns)
            for i in range(size):
                rows[i, at(x)] = logits[i, at(a)] * (1 - u) + logits[i, at(b)] * u
        for y in range(boxes[n, 1], boxes[n, 3]):
            a, b, v = tap(y, windows[n, 1], windows[n, 3], size)
            band, bit = origin + (y >> 6) * stride, ONE << (y & 63)
            for x in range(left, right):
                logit = rows[at(a), at(x)] + (rows[at(b), at(x)] - rows[at(a), at(x)]) * v
                words[at(band + x)] |= bit * (logit > limits[at(labels[level, at(y), at(x)])])
        for p in range(offsets[n], offsets[n + 1]):
            limits[members[p]] = 0
