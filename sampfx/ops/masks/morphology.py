"""3x3 opening and closing of packed masks, 64 pixels an instruction.

As in OpenCV, what lies outside the image neither erodes nor dilates a mask.
"""

import numpy as np
from numba import njit

from sampfx.ops.masks.bitmasks import FULL, ZERO, Packed, allocate, at, for_each, locate


def open_or_close(
    masks: Packed, boxes: np.ndarray, height: int, width: int, *, close: bool, square: bool
) -> Packed:
    """Open or close masks that have these tight boxes, with a cross or a square."""
    if close:
        # A mask stays in its box, except that a gap of one pixel to the image's edge closes.
        limits = np.array([0, 0, width, height])
        boxes = np.where((abs(boxes - limits) == 1) & (boxes[:, 2:3] > 0), limits, boxes)
    result = allocate(boxes, height, width)
    for_each(_open_or_close, len(boxes), masks, height, width, close, square, result)
    return result


@njit(cache=True, nogil=True)
def _dilate(source: np.ndarray, target: np.ndarray, stride: int, end: int, square: bool) -> None:
    """Dilate the words from `stride + 1` to `end`, which have a margin of words all round."""
    corners = FULL if square else ZERO
    for i in range(stride + 1, end):
        sides = source[at(i - 1)] | source[at(i + 1)]
        here = source[at(i)] | sides & corners
        up, down = i - stride, i + stride
        above = source[at(up)] | (source[at(up - 1)] | source[at(up + 1)]) & corners
        below = source[at(down)] | (source[at(down - 1)] | source[at(down + 1)]) & corners
        target[at(i)] = sides | here | here << 1 | here >> 1 | above >> 63 | below << 63


@njit(cache=True, nogil=True)
def _open_or_close(
    start: int,
    stop: int,
    masks: Packed,
    height: int,
    width: int,
    close: bool,
    square: bool,
    result: Packed,
) -> None:
    words, offsets, crops = masks
    new_words, new_offsets, new_crops = result
    room = ((height + 63) // 64 + 4) * (width + 4)
    first, second = np.empty(room, np.uint64), np.empty(room, np.uint64)
    # Erosion is dilation of the background, so both steps dilate and each inverts what it reads.
    invert = ZERO if close else FULL
    for n in range(start, stop):
        left, top, right, bottom = (
            new_crops[n, 0],
            new_crops[n, 1],
            new_crops[n, 2],
            new_crops[n, 3],
        )
        if left == right:
            continue
        origin, old_stride = locate(offsets, crops, n)
        stride = right - left + 4
        size, corner = (bottom - top + 4) * stride, (2 - top) * stride + 2 - left
        for i in range(size):
            first[i] = ZERO
        for step in range(2):
            for band in range(max(top - 2 + step, 0), min(bottom + 2 - step, (height + 63) >> 6)):
                row = corner + band * stride
                rows = FULL >> max(band * 64 + 64 - height, 0)
                x0, x1 = max(left - 2 + step, 0), min(right + 2 - step, width)
                if step:
                    for x in range(x0, x1):
                        first[at(row + x)] = ~second[at(row + x)] & rows
                    continue
                for x in range(x0, x1):
                    first[at(row + x)] = invert & rows
                if crops[n, 1] <= band < crops[n, 3]:
                    source = origin + band * old_stride
                    for x in range(max(left, crops[n, 0]), min(right, crops[n, 2])):
                        first[at(row + x)] ^= words[at(source + x)]
            _dilate(first, second, stride, size - stride - 1, square)
        target = new_offsets[n] - left
        for band in range(top, bottom):
            row, rows = corner + band * stride, FULL >> max(band * 64 + 64 - height, 0)
            for x in range(left, right):
                new_words[at(target + x)] = (second[at(row + x)] ^ ~invert) & rows
            target += right - left
