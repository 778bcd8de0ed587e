"""Overlap of packed masks, and the suppression that builds on it.

`areas` and `boxes` are those of `bitmasks.measure`. Two empty masks have an IoU of 0.
"""

import math

import numpy as np
from numba import njit

from sampfx.ops.masks.bitmasks import Packed, at, for_each, popcount

PAIRS_AT_ONCE = 2**17
# NMS files the masks that it keeps under square cells, of which there is one for so many masks.
MASKS_PER_CELL = 64
# Each mask's (N, 4) span of cells; each cell's start and end in a list of places; and that list.
Cells = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@njit(cache=True, nogil=True, inline="always")
def _shared(
    words: np.ndarray,
    offsets: np.ndarray,
    crops: np.ndarray,
    i: int,
    other_words: np.ndarray,
    other_offsets: np.ndarray,
    other_crops: np.ndarray,
    j: int,
) -> int:
    left, top = max(crops[i, 0], other_crops[j, 0]), max(crops[i, 1], other_crops[j, 1])
    columns = min(crops[i, 2], other_crops[j, 2]) - left
    bands = min(crops[i, 3], other_crops[j, 3]) - top if columns > 0 else 0
    stride, other_stride = crops[i, 2] - crops[i, 0], other_crops[j, 2] - other_crops[j, 0]
    a = offsets[i] + (top - crops[i, 1]) * stride + left - crops[i, 0]
    b = other_offsets[j] + (top - other_crops[j, 1]) * other_stride + left - other_crops[j, 0]
    pixels = 0
    for _ in range(bands):
        for x in range(columns):
            pixels += popcount(words[at(a + x)] & other_words[at(b + x)])
        a, b = a + stride, b + other_stride
    return pixels


@njit(cache=True, nogil=True)
def _box_overlap(boxes: np.ndarray, i: int, j: int) -> int:
    width = min(boxes[at(i), 2], boxes[at(j), 2]) - max(boxes[at(i), 0], boxes[at(j), 0])
    height = min(boxes[at(i), 3], boxes[at(j), 3]) - max(boxes[at(i), 1], boxes[at(j), 1])
    return max(width, 0) * max(height, 0)


def overlapping_boxes(boxes: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (K,) positions i and j of the xyxy boxes that overlap, sorted by i and then j.

    `boxes` are halved as in a k-d tree, and each half meets only the others within its hull. Time
    and memory therefore grow with K, and not with the number of all pairs.
    """
    found, parts = [np.zeros(0, np.int64)], [(np.arange(len(boxes)), np.arange(len(other)))]
    while parts:
        i, j = parts.pop()
        own = boxes[i]
        if len(i) > 1 and len(i) * len(j) > PAIRS_AT_ONCE:
            for half in np.array_split(np.argsort(own[:, np.ptp(own, axis=0).argmax()]), 2):
                hull = np.append(own[half, :2].min(0), own[half, 2:].max(0))
                parts.append((i[half], j[_overlap_table(hull[None], other[j])[0]]))
        else:
            rows, columns = np.divmod(np.flatnonzero(_overlap_table(own, other[j])), max(len(j), 1))
            found.append(i[rows] * len(other) + j[columns])
    return np.divmod(np.sort(np.concatenate(found)), max(len(other), 1))


def holding(outer: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for the pairs in which box `outer[i]` holds `inner[j]`."""
    i, j = overlapping_boxes(outer, inner)
    inside = ((inner[j] - outer[i]) * (1, 1, -1, -1) >= 0).all(1)
    return i[inside], j[inside]


def _overlap_table(boxes: np.ndarray, other: np.ndarray) -> np.ndarray:
    a, b = boxes.T[:, :, None], np.ascontiguousarray(other.T)
    return (a[0] < b[2]) & (b[0] < a[2]) & (a[1] < b[3]) & (b[1] < a[3])


def paired_intersections(masks: Packed, other: Packed, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the (K,) pixels that mask `i[k]` shares with the other set's mask `j[k]`."""
    pixels = np.empty(len(i), np.int64)
    for_each(_paired_intersections, len(i), masks, other, i, j, pixels)
    return pixels


@njit(cache=True, nogil=True)
def _paired_intersections(
    start: int,
    stop: int,
    masks: Packed,
    other: Packed,
    i: np.ndarray,
    j: np.ndarray,
    pixels: np.ndarray,
) -> None:
    words, offsets, crops = masks
    other_words, other_offsets, other_crops = other
    for k in range(start, stop):
        pixels[k] = _shared(
            words, offsets, crops, i[k], other_words, other_offsets, other_crops, j[k]
        )


def empty_cells(boxes: np.ndarray) -> Cells:
    """The cells for NMS, with room for every mask whose box touches them."""
    return _empty_cells(boxes, MASKS_PER_CELL)


@njit(cache=True, nogil=True)
def _empty_cells(boxes: np.ndarray, per_cell: int) -> Cells:
    spans = np.zeros((len(boxes), 4), np.int64)
    width, height = (boxes[:, 2].max(), boxes[:, 3].max()) if len(boxes) else (0, 0)
    side = int(math.sqrt(float(width) * height * per_cell / max(len(boxes), 1))) + 1
    ends = np.zeros((height // side + 1, width // side + 1), np.int64)
    for i in range(len(boxes)):
        for axis in range(2):
            spans[i, axis] = boxes[i, axis] // side
            spans[i, axis + 2] = (boxes[i, axis + 2] + side - 1) // side
        ends[spans[i, 1] : spans[i, 3], spans[i, 0] : spans[i, 2]] += 1
    starts = ends.cumsum().reshape(ends.shape) - ends
    return spans, starts, starts.copy(), np.empty(ends.sum(), np.int64)


@njit(cache=True, nogil=True)
def _file(cells: Cells, i: int, place: int) -> None:
    """Note that mask i has been kept, in this place."""
    spans, _, ends, places = cells
    for y in range(spans[i, 1], spans[i, 3]):
        for x in range(spans[i, 0], spans[i, 2]):
            places[ends[y, x]] = place
            ends[y, x] += 1


@njit(cache=True, nogil=True)
def _kept_near(cells: Cells, kept: np.ndarray, since: int, i: int, near: np.ndarray) -> int:
    """Fill `near` with the masks of `kept[since:]` that share a cell with mask i; count them."""
    spans, starts, ends, places = cells
    count = 0
    for y in range(spans[i, 1], spans[i, 3]):
        for x in range(spans[i, 0], spans[i, 2]):
            entry = ends[y, x] - 1
            while entry >= starts[y, x] and places[at(entry)] >= since:
                j = at(kept[at(places[at(entry)])])
                # A pair counts in the first cell that it shares.
                if x == max(spans[i, 0], spans[j, 0]) and y == max(spans[i, 1], spans[j, 1]):
                    near[at(count)] = j
                    count += 1
                entry -= 1
    return count


@njit(cache=True, nogil=True)
def nms(
    masks: Packed,
    areas: np.ndarray,
    boxes: np.ndarray,
    cells: Cells,
    order: np.ndarray,
    iou_threshold: float,
    limit: int,
) -> np.ndarray:
    """Go through `order`, keeping each mask whose IoU with no kept one is above the threshold."""
    words, offsets, crops = masks
    kept, near = np.empty(limit, np.int64), np.empty(limit, np.int64)
    count = 0
    for i in order:
        if count == limit:
            break
        for j in near[: _kept_near(cells, kept, 0, i, near)]:
            # Areas and boxes bound the intersection, which spares most pairs the count.
            both = areas[at(i)] + areas[at(j)]
            most = min(areas[at(i)], areas[at(j)], _box_overlap(boxes, i, j))
            if most and most / (both - most) > iou_threshold:
                pixels = _shared(words, offsets, crops, i, words, offsets, crops, j)
                if pixels / (both - pixels) > iou_threshold:
                    break
        else:
            kept[count] = i
            _file(cells, i, count)
            count += 1
    return kept[:count]


@njit(cache=True, nogil=True)
def soft_nms(
    masks: Packed,
    areas: np.ndarray,
    boxes: np.ndarray,
    cells: Cells,
    order: np.ndarray,
    scores: np.ndarray,
    sigma: float,
    linear_above: float,
    limit: int,
) -> np.ndarray:
    """Take the best mask `limit` times, each time scaling the rest by `exp(-IoU**2 / sigma)`.

    An IoU that exceeds `linear_above` also scales by `1 - IoU`. With a `sigma` of 0 that is all.

    Scores only fall, so a stale one is an upper bound: a mask is compared with those taken since
    its last turn only when it reaches the top of a heap. Most never do under a low limit.

    Args:
        order: (N,) positions by falling score, ties by position. Used up as the heap.
        scores: (N,) float64, not negative. Those of the masks taken become their final scores.
    """
    words, offsets, crops = masks
    kept, near = np.empty(limit, np.int64), np.empty(limit, np.int64)
    compared = np.zeros(len(order), np.int64)
    heap, size, count = order, len(order), 0
    while count < limit:
        i = heap[0]
        if compared[i] == count:
            kept[count] = i
            _file(cells, i, count)
            count, size = count + 1, size - 1
            i = heap[size]
        else:
            penalty, factor = 0.0, 1.0
            for j in near[: _kept_near(cells, kept, compared[i], i, near)]:
                if _box_overlap(boxes, i, j):
                    pixels = _shared(words, offsets, crops, i, words, offsets, crops, j)
                    iou = pixels / (areas[i] + areas[j] - pixels)
                    penalty += iou * iou
                    factor *= 1 - iou * (iou > linear_above)
            if penalty:
                scores[i] *= factor * (math.exp(-penalty / sigma) if sigma else 1.0)
            compared[i] = count
        slot = 0
        while 2 * slot + 1 < size:
            child = 2 * slot + 1
            if child + 1 < size and _precedes(scores, heap[child + 1], heap[child]):
                child += 1
            if _precedes(scores, i, heap[child]):
                break
            heap[slot] = heap[child]
            slot = child
        heap[slot] = i
    return kept


@njit(cache=True, nogil=True)
def _precedes(scores: np.ndarray, i: int, j: int) -> bool:
    a, b = scores[at(i)], scores[at(j)]
    return (a > b) | ((a == b) & (i < j))
