"""COCO's run-length encoding, to and from packed masks.

Runs go down the columns and alternate, starting with background. The compressed text holds each
run, from the fourth on as its difference from the last but one, in signed groups of five bits.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numba import njit

from sampfx.errors import InputError
from sampfx.ops.masks.bitmasks import (
    Packed,
    allocate,
    at,
    column_edges,
    fill_rows,
    for_each,
    locate,
    offsets_of,
    popcount,
)

# Enough for any run below 2**39 pixels, and few enough that sums cannot overflow.
MAX_GROUPS = 8
# A few characters can fill an image. A thousand full masks of 24 megapixels take 3 GB.
MAX_MASKS_GB = 8


class RleError(InputError):
    """An RLE that cannot be read. `index` lets the caller name the record that it came from."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index = index
        self.reason = reason

    def __str__(self) -> str:
        return f"mask {self.index}: {self.reason}"


def encode(masks: Packed, height: int, width: int) -> list[str]:
    """Return each mask's compressed counts, the same text as pycocotools writes."""

    texts = [""] * len(masks.crops)

    def encode_part(start: int, stop: int) -> None:
        numbers = 2 * _count_runs(start, stop, masks) + stop - start
        text = np.empty(numbers * MAX_GROUPS, np.uint8)
        bounds = np.zeros(stop - start + 1, np.int64)
        _encode(start, stop, masks, height, width, np.empty(height + 65, np.int64), text, bounds)
        joined = text[: bounds[-1]].tobytes().decode("ascii")
        texts[start:stop] = [joined[a:b] for a, b in pairwise(bounds.tolist())]

    for_each(encode_part, len(texts))
    return texts


@njit(cache=True, nogil=True)
def _count_runs(start: int, stop: int, masks: Packed) -> int:
    words, offsets, crops = masks
    runs = 0
    for n in range(start, stop):
        stride = crops[n, 2] - crops[n, 0]
        for i in range(offsets[n], offsets[n] + stride):
            runs += popcount(words[at(i)] & ~(words[at(i)] << 1))
        for i in range(offsets[n] + stride, offsets[n + 1]):
            runs += popcount(words[at(i)] & ~(words[at(i)] << 1 | words[at(i - stride)] >> 63))
    return runs


@njit(cache=True, nogil=True)
def _write_number(text: np.ndarray, size: int, value: int) -> int:
    while not -16 <= value < 16:
        text[at(size)] = 48 + 32 + (value & 31)
        size += 1
        value >>= 5
    text[at(size)] = 48 + (value & 31)
    return size + 1


@njit(cache=True, nogil=True)
def _encode(
    start: int,
    stop: int,
    masks: Packed,
    height: int,
    width: int,
    edges: np.ndarray,
    text: np.ndarray,
    bounds: np.ndarray,
) -> None:
    words, offsets, crops = masks
    size = bounds[0]
    for n in range(start, stop):
        origin, stride = locate(offsets, crops, n)
        # A run is written only when the next begins, because it may go on in the next column.
        run_start, run_end, last_gap, last_run, gaps = 0, 0, 0, 0, 0
        for x in range(crops[n, 0], crops[n, 2]):
            count = column_edges(words, origin + x, stride, crops[n, 1], crops[n, 3], edges)
            for i in range(0, count, 2):
                top = x * height + edges[at(i)]
                if top > run_end or gaps == 0:
                    if gaps:
                        size = _write_number(text, size, run_end - run_start - last_run)
                        last_run = run_end - run_start
                    size = _write_number(text, size, top - run_end - last_gap)
                    last_gap = top - run_end if gaps else 0
                    gaps += 1
                    run_start = top
                run_end = x * height + edges[at(i + 1)]
        if gaps:
            size = _write_number(text, size, run_end - run_start - last_run)
        if run_end < height * width:
            size = _write_number(text, size, height * width - run_end - last_gap)
        bounds[n - start + 1] = size


def decode(counts: Sequence[str | bytes | Sequence[float]], height: int, width: int) -> Packed:
    """Read the counts of N masks, each compressed or a list of runs.

    Raises:
        RleError: Counts are malformed or do not add up to the image's pixels, or the masks
            would take more than `MAX_MASKS_GB`.
    """
    texts: Sequence[Any] = counts
    if set(map(type, counts)) != {str}:
        texts = [_as_text(item, n) for n, item in enumerate(counts)]
    joined = "".join(texts)
    if not joined.isascii():
        index = next(n for n, text in enumerate(texts) if not text.isascii())
        raise RleError(index, "its RLE counts hold a character that is not ASCII")
    text = np.frombuffer(joined.encode("ascii"), np.uint8)
    bounds = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    # Mask n's runs take the place of its text, which is never shorter.
    runs = np.empty(len(text), np.int64)
    lengths = np.empty(len(texts), np.int64)
    boxes = np.zeros((len(texts), 4), np.int64)
    for_each(_parse, len(texts), text, bounds, height, width, runs, lengths, boxes)
    if (lengths < 0).any():
        reason = f"its RLE counts are corrupt or do not cover {width}x{height} pixels"
        raise RleError(int(np.argmax(lengths < 0)), reason)
    sides = (np.minimum(boxes[:, 2:], (width, height)) - boxes[:, :2]).clip(0)
    if (too_many := sides.prod(axis=1).cumsum() > 8 * MAX_MASKS_GB * 10**9).any():
        reason = f"with it, the masks of one image take more than {MAX_MASKS_GB} GB"
        raise RleError(int(too_many.argmax()), reason)
    masks = allocate(boxes, height, width)
    for_each(_paint, len(texts), runs, bounds, lengths, height, masks)
    return masks


def _as_text(counts: object, index: int) -> str:
    if isinstance(counts, str):
        return counts
    if isinstance(counts, bytes):
        return counts.decode("latin-1")
    if isinstance(counts, np.ndarray):
        counts = counts.tolist()
    if not isinstance(counts, list | tuple) or not all(map(_is_run, counts)):
        raise RleError(index, "its RLE counts are neither text nor a list of run lengths")
    runs = np.array(counts, np.int64)
    runs[3:] = runs[3:] - runs[1:-2]
    text = np.empty(len(runs) * MAX_GROUPS, np.uint8)
    return text[: _write_numbers(runs, text)].tobytes().decode("ascii")


def _is_run(value: object) -> bool:
    numeric = isinstance(value, int | float | np.integer)
    return numeric and 0 <= value < 2**39 and value % 1 == 0  # type: ignore[operator]


@njit(cache=True, nogil=True)
def _write_numbers(values: np.ndarray, text: np.ndarray) -> int:
    size = 0
    for value in values:
        size = _write_number(text, size, value)
    return size


@njit(cache=True, nogil=True)
def _parse(
    start: int,
    stop: int,
    text: np.ndarray,
    bounds: np.ndarray,
    height: int,
    width: int,
    runs: np.ndarray,
    lengths: np.ndarray,
    boxes: np.ndarray,
) -> None:
    """Find each mask's runs, their number (-1 if they are corrupt) and a box around them."""
    for n in range(start, stop):
        first, end = bounds[n], bounds[n + 1]
        count, value, shift, remaining = 0, 0, 0, height * width
        last, last_but_one = 0, 0
        x, y, left, top, right, bottom = 0, 0, width, height, 0, 0
        for i in range(first, end):
            group = int(text[at(i)]) - 48
            if group < 0 or group > 63 or shift == 5 * MAX_GROUPS:
                remaining = -1
                break
            value |= (group & 31) << shift
            shift += 5
            if group & 32:
                continue
            run = value - ((group & 16) << (shift - 4)) + (last_but_one if count > 2 else 0)
            if run < 0 or run > remaining:
                remaining = -1
                break
            remaining -= run
            runs[at(first + count)] = run
            if count & 1 and run:
                left, top = min(left, x), min(top, y if y + run <= height else 0)
                right, bottom = x + 1, max(bottom, y + run)
                if y + run > height:
                    right += (y + run - 1) // height
            y += run
            if y >= 2 * height:
                x, y = x + y // height, y % height
            elif y >= height:
                x, y = x + 1, y - height
            last, last_but_one = run, last
            count, value, shift = count + 1, 0, 0
        lengths[n] = count if remaining == 0 and shift == 0 else -1
        boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = left, top, right, bottom


@njit(cache=True, nogil=True)
def _paint(
    start: int,
    stop: int,
    runs: np.ndarray,
    bounds: np.ndarray,
    lengths: np.ndarray,
    height: int,
    masks: Packed,
) -> None:
    words, offsets, crops = masks
    for n in range(start, stop):
        column, stride = locate(offsets, crops, n)
        y = 0
        for i in range(bounds[n], bounds[n] + lengths[n] - 1, 2):
            y += runs[at(i)]
            if y >= 2 * height:
                column, y = column + y // height, y % height
            elif y >= height:
                column, y = column + 1, y - height
            end = y + runs[at(i + 1)]
            while end > height:
                fill_rows(words, column, stride, y, height)
                column, y, end = column + 1, 0, end - height
            fill_rows(words, column, stride, y, end)
            y = end
