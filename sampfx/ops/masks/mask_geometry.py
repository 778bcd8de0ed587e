"""Resize, flip and shift packed masks. The work follows their outlines, not their areas."""

import numpy as np
from numba import njit

from sampfx.ops.masks.bitmasks import (
    ONE,
    ZERO,
    Packed,
    allocate,
    at,
    column_edges,
    fill_rows,
    for_each,
    locate,
    lowest_bit,
)


def place(
    masks: Packed,
    boxes: np.ndarray,
    size: tuple[int, int],
    shift: tuple[int, int],
    signs: tuple[int, int] = (1, 1),
) -> Packed:
    """Move every point p to `signs * p + shift`, both (x, y), in an image of `size` (H, W)."""
    corners = boxes.reshape(-1, 2, 2) * signs + shift
    moved = allocate(np.sort(corners, axis=1).reshape(-1, 4), *size)
    for_each(_place, len(boxes), masks, *shift, *signs, size[0], moved)
    return moved


@njit(cache=True, nogil=True)
def _place(
    start: int,
    stop: int,
    masks: Packed,
    shift_x: int,
    shift_y: int,
    sign_x: int,
    sign_y: int,
    height: int,
    moved: Packed,
) -> None:
    words, offsets, crops = masks
    new_words, new_offsets, new_crops = moved
    for n in range(start, stop):
        origin, stride = locate(offsets, crops, n)
        new_origin, new_stride = locate(new_offsets, new_crops, n)
        edges = np.empty((crops[n, 3] - crops[n, 1]) * 64 + 1, np.int64)
        for x in range(new_crops[n, 0], new_crops[n, 2]):
            source = x - shift_x if sign_x > 0 else shift_x - 1 - x
            count = column_edges(words, origin + source, stride, crops[n, 1], crops[n, 3], edges)
            for i in range(0, count, 2):
                a, b = sign_y * edges[i] + shift_y, sign_y * edges[i + 1] + shift_y
                top, bottom = max(min(a, b), 0), min(max(a, b), height)
                fill_rows(new_words, new_origin + x, new_stride, top, bottom)


def resize(
    masks: Packed, boxes: np.ndarray, size: tuple[int, int], new_size: tuple[int, int]
) -> Packed:
    """Interpolate bilinearly between pixel centres and keep what reaches one half.

    The weights are integers, so a tie does not depend on rounding. Sizes are (H, W).
    """
    rows, columns = _taps(size[0], new_size[0]), _taps(size[1], new_size[1])
    # The first new row whose upper tap is row y or one below it.
    first_rows = np.searchsorted(rows[0], np.arange(size[0] + 65))
    reach = [
        np.searchsorted(columns[0] + (columns[1] > 0), boxes[:, 0]),
        np.searchsorted(rows[0] + (rows[1] > 0), boxes[:, 1]),
        np.searchsorted(columns[0], boxes[:, 2]),
        first_rows[boxes[:, 3]],
    ]
    resized = allocate(np.stack(reach, axis=1), *new_size)
    for_each(_resize, len(boxes), masks, columns, rows[1], first_rows, resized)
    return resized


def _taps(length: int, new_length: int) -> np.ndarray:
    """Return each new pixel's first tap, and the weight of its second out of `2 * new_length`."""
    position = (2 * np.arange(new_length, dtype=np.int64) + 1) * length - new_length
    return np.stack(np.divmod(position.clip(0, (length - 1) * 2 * new_length), 2 * new_length))


@njit(cache=True, nogil=True)
def _resize(
    start: int,
    stop: int,
    masks: Packed,
    columns: np.ndarray,
    row_weights: np.ndarray,
    first_rows: np.ndarray,
    resized: Packed,
) -> None:
    words, offsets, crops = masks
    new_words, new_offsets, new_crops = resized
    unit_x, unit_y = 2 * columns.shape[1], 2 * len(row_weights)
    for n in range(start, stop):
        origin, stride = locate(offsets, crops, n)
        new_origin, new_stride = locate(new_offsets, new_crops, n)
        for x in range(new_crops[n, 0], new_crops[n, 2]):
            source, weight = columns[0, x], columns[1, x]
            has_left = crops[n, 0] <= source < crops[n, 2]
            has_right = crops[n, 0] <= source + 1 < crops[n, 2]
            value, top = 0, 0
            above_left, above_right = ZERO, ZERO
            # The blend of the two source columns is constant between rows where either changes.
            for band in range(crops[n, 1], crops[n, 3] + 1):
                index, inside = origin + band * stride + source, band < crops[n, 3]
                left = words[at(index)] if has_left and inside else ZERO
                right = words[at(index + 1)] if has_right and inside else ZERO
                changes = (left ^ (left << 1 | above_left)) | (right ^ (right << 1 | above_right))
                above_left, above_right = left >> 63, right >> 63
                while changes:
                    bit = lowest_bit(changes)
                    changes &= changes - ONE
                    row = band * 64 + bit
                    below = np.int64(left >> bit & ONE) * (unit_x - weight)
                    below += np.int64(right >> bit & ONE) * weight
                    was_set = 2 * value >= unit_x
                    if was_set != (2 * below >= unit_x):
                        y = first_rows[max(row - 1, 0)]
                        while y < first_rows[row]:
                            blend = value * unit_y + (below - value) * row_weights[y]
                            if (2 * blend >= unit_x * unit_y) != was_set:
                                break
                            y += 1
                        if was_set:
                            fill_rows(new_words, new_origin + x, new_stride, top, y)
                        top = y
                    value = below
