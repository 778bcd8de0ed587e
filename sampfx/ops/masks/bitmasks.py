"""The packed form that every mask kernel reads and writes.

An image is cut into bands of 64 rows. One uint64 holds one column of one band, the top row in
its lowest bit. A mask keeps only a crop of whole columns and bands, band after band. Since all
masks share the bands, two of them overlap by AND without a shift; since a word runs down a
column, as COCO's RLE does, its runs are found by counting zeros. Bits below the image are zero.

Shapes: N masks in an image of H rows and W columns.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.core import types
from numba.extending import intrinsic

from sampfx.ops.threads import split_range, thread_count

ZERO = np.uint64(0)
ONE = np.uint64(1)
FULL = ~ZERO
# Starting threads costs more than it saves on a kernel that is done sooner than this.
MIN_THREADED_SECONDS = 0.003


class Packed(NamedTuple):
    """N masks. Mask n owns `words[offsets[n]:offsets[n + 1]]`, of shape (bands, columns)."""

    words: np.ndarray  # flat uint64
    offsets: np.ndarray  # (N + 1,) int64
    crops: np.ndarray  # (N, 4) int64: first column, first band, end column, end band


def _popcount(context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


def _lowest_bit(context: Any, word: Any) -> Any:
    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], target.get_constant(types.boolean, False))

    return types.int64(types.uint64), emit


def _leading_zeros(context: Any, word: Any) -> Any:
    def emit(target: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.ctlz(args[0], target.get_constant(types.boolean, False))

    return types.int64(types.uint64), emit


popcount: Any = intrinsic(_popcount)
lowest_bit: Any = intrinsic(_lowest_bit)
leading_zeros: Any = intrinsic(_leading_zeros)
# An unsigned index spares numba the test for a negative one, which would stop vectorisation.
at = np.uint64


def for_each(kernel: Callable[..., None], count: int, *args: Any) -> None:
    """Call `kernel(start, stop, *args)` over `range(count)`, on threads where that pays.

    The work per mask spans four orders of magnitude, so the first sixteenth is timed to find out.
    """
    done = count // 16 if thread_count() > 1 else 0
    if done:
        began = time.thread_time()
        kernel(0, done, *args)
        if (time.thread_time() - began) * 16 > MIN_THREADED_SECONDS:
            split_range(lambda start, stop: kernel(done + start, done + stop, *args), count - done)
            return
    kernel(done, count, *args)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Return the (N + 1,) int64 bounds of consecutive parts that have these sizes."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def allocate(boxes: np.ndarray, height: int, width: int) -> Packed:
    """Make empty masks with room for (N, 4) integer xyxy boxes, clipped to the image."""
    crops = np.clip(boxes, 0, [width, height, width, height]).astype(np.int64, order="C")
    crops[(crops[:, 2] <= crops[:, 0]) | (crops[:, 3] <= crops[:, 1])] = 0
    crops[:, 1] >>= 6
    crops[:, 3] = (crops[:, 3] + 63) >> 6
    offsets = offsets_of((crops[:, 2] - crops[:, 0]) * (crops[:, 3] - crops[:, 1]))
    return Packed(np.zeros(offsets[-1], np.uint64), offsets, crops)


@njit(cache=True, nogil=True)
def locate(offsets: np.ndarray, crops: np.ndarray, n: int) -> tuple[int, int]:
    """Return `origin, stride`: column x of band b of mask n is word `origin + b * stride + x`."""
    stride = crops[n, 2] - crops[n, 0]
    return offsets[n] - crops[n, 1] * stride - crops[n, 0], stride


@njit(cache=True, nogil=True, forceinline=True)
def fill_rows(words: np.ndarray, column: int, stride: int, top: int, bottom: int) -> None:
    """Set rows `top` to `bottom`, exclusive, of the column whose band 0 would be word `column`."""
    if top < bottom:
        band, last = top >> 6, (bottom - 1) >> 6
        bits = FULL << (top & 63)
        while band < last:
            words[at(column + band * stride)] |= bits
            bits = FULL
            band += 1
        words[at(column + last * stride)] |= bits & (FULL >> (-bottom & 63))


@njit(cache=True, nogil=True, forceinline=True)
def column_edges(
    words: np.ndarray, column: int, stride: int, first_band: int, end_band: int, edges: np.ndarray
) -> int:
    """Write the rows at which a column's runs start and end, in turn, and return their number."""
    count = 0
    above = ZERO
    for band in range(first_band, end_band):
        word = words[at(column + band * stride)]
        changes = word ^ (word << 1 | above)
        above = word >> 63
        while changes:
            edges[at(count)] = band * 64 + lowest_bit(changes)
            count += 1
            changes &= changes - ONE
    edges[at(count)] = end_band * 64
    return count + (count & 1)


def measure(masks: Packed) -> tuple[np.ndarray, np.ndarray]:
    """Return (N,) areas and (N, 4) tight xyxy boxes, as int64. An empty mask's box is zero."""
    count = len(masks.crops)
    areas, boxes = np.zeros(count, np.int64), np.zeros((count, 4), np.int64)
    for_each(_measure, count, masks, areas, boxes)
    return areas, boxes


@njit(cache=True, nogil=True)
def _measure(start: int, stop: int, masks: Packed, areas: np.ndarray, boxes: np.ndarray) -> None:
    words, offsets, crops = masks
    for n in range(start, stop):
        origin, stride = locate(offsets, crops, n)
        left, top, right, bottom, area = crops[n, 2], -1, crops[n, 0], 0, 0
        for band in range(crops[n, 1], crops[n, 3]):
            row = origin + band * stride
            rows = ZERO
            for x in range(crops[n, 0], crops[n, 2]):
                rows |= words[at(row + x)]
                area += popcount(words[at(row + x)])
            if rows:
                if top < 0:
                    top = band * 64 + lowest_bit(rows)
                bottom = band * 64 + 64 - leading_zeros(rows)
                first, end = crops[n, 0], crops[n, 2]
                while first < left and not words[at(row + first)]:
                    first += 1
                while end > right and not words[at(row + end - 1)]:
                    end -= 1
                left, right = first, end
        if area:
            areas[n] = area
            boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3] = left, top, right, bottom


@njit(cache=True, nogil=True)
def outline_lengths(masks: Packed) -> np.ndarray:
    """Return the (N,) number of pixel sides between each mask and what is not in it."""
    words, offsets, crops = masks
    lengths = np.zeros(len(crops), np.int64)
    for n in range(len(crops)):
        origin, stride = locate(offsets, crops, n)
        for band in range(crops[n, 1], crops[n, 3]):
            row, left = origin + band * stride, ZERO
            for x in range(crops[n, 0], crops[n, 2]):
                word = words[at(row + x)]
                above = words[at(row - stride + x)] >> 63 if band > crops[n, 1] else ZERO
                # Each run of a row or of a column has two ends.
                lengths[n] += 2 * (popcount(word & ~left) + popcount(word & ~(word << 1 | above)))
                left = word
    return lengths


def take(masks: Packed, index: np.ndarray) -> Packed:
    """Copy the masks at (K,) positions, which lie in [0, N)."""
    starts, ends = masks.offsets[index], masks.offsets[index + 1]
    parts = [masks.words[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    words = np.concatenate([masks.words[:0], *parts])
    return Packed(words, offsets_of(ends - starts), masks.crops[index])


def pack(dense: np.ndarray) -> Packed:
    """Pack a C-contiguous (N, H, W) bool array."""
    count, height, width = dense.shape
    rows, columns = np.asarray(dense.any(axis=2)), np.asarray(dense.any(axis=1))
    ends = [width - columns[:, ::-1].argmax(axis=1), height - rows[:, ::-1].argmax(axis=1)]
    boxes = np.stack([columns.argmax(axis=1), rows.argmax(axis=1), *ends], axis=1)
    masks = allocate(boxes * rows.any(axis=1, keepdims=True), height, width)
    for_each(_pack, count, dense, masks)
    return masks


@njit(cache=True, nogil=True)
def _pack(start: int, stop: int, dense: np.ndarray, masks: Packed) -> None:
    words, offsets, crops = masks
    for n in range(start, stop):
        origin, stride = locate(offsets, crops, n)
        for y in range(crops[n, 1] * 64, min(crops[n, 3] * 64, dense.shape[1])):
            row = origin + (y >> 6) * stride
            for x in range(crops[n, 0], crops[n, 2]):
                words[at(row + x)] |= np.uint64(dense[n, y, at(x)]) << (y & 63)


def unpack(masks: Packed, boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the (N, H, W) bool array of masks that have these tight boxes."""
    dense = np.zeros((len(boxes), height, width), bool)
    for_each(_unpack, len(boxes), masks, boxes, dense)
    return dense


@njit(cache=True, nogil=True)
def _unpack(start: int, stop: int, masks: Packed, boxes: np.ndarray, dense: np.ndarray) -> None:
    for n in range(start, stop):
        unpack_one(masks, boxes, n, dense[n], 0, 0)


@njit(cache=True, nogil=True)
def unpack_one(
    masks: Packed, boxes: np.ndarray, n: int, pixels: np.ndarray, left: int, top: int
) -> None:
    """Write mask n into bool pixels that start at (left, top), and that hold its tight box."""
    words, offsets, crops = masks
    origin, stride = locate(offsets, crops, n)
    for y in range(boxes[n, 1], boxes[n, 3]):
        row = origin + (y >> 6) * stride
        for x in range(boxes[n, 0], boxes[n, 2]):
            pixels[y - top, at(x - left)] = words[at(row + x)] >> (y & 63) & ONE
