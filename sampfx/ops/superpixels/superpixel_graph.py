"""What is known of each superpixel, who its neighbours are, and the bilateral step between them.

Shapes: a map of H x W with S superpixels and E directed edges; N masks with P candidates in all,
those of mask n being `members[offsets[n]:offsets[n + 1]]`.
"""

import math

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def describe(labels: np.ndarray, rgb: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Return (S,) areas, (S, 4) xyxy boxes, (S, 3) mean colours in [0, 1], and (H, W) run ends.

    A run end is the first column to the right that has another label.
    """
    height, width = labels.shape
    areas, sums = np.zeros(count, np.int64), np.zeros((count, 3), np.int64)
    boxes = np.zeros((count, 4), np.int64)
    ends = np.empty((height, width), np.int32)
    for y in range(height):
        x = 0
        while x < width:
            start, s, red, green, blue = x, labels[y, x], 0, 0, 0
            while x < width and labels[y, x] == s:
                red, green, blue = red + rgb[y, x, 0], green + rgb[y, x, 1], blue + rgb[y, x, 2]
                x += 1
            for inside in range(start, x):
                ends[y, inside] = x
            if not areas[s]:
                boxes[s, 0], boxes[s, 1] = start, y
            areas[s] += x - start
            sums[s, 0], sums[s, 1], sums[s, 2] = (
                sums[s, 0] + red,
                sums[s, 1] + green,
                sums[s, 2] + blue,
            )
            boxes[s, 0], boxes[s, 2], boxes[s, 3] = (
                min(boxes[s, 0], start),
                max(boxes[s, 2], x),
                y + 1,
            )
    colours = np.empty((count, 3), np.float32)
    for s in range(count):
        for c in range(3):
            colours[s, c] = sums[s, c] / (255 * max(areas[s], 1))
    return areas, boxes, colours, ends


@njit(cache=True, nogil=True)
def neighbours(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (S,) numbers of 4-neighbours, and (E,) those neighbours with the shared lengths."""
    height, width = labels.shape
    starts = np.zeros(count + 2, np.int64)
    pairs, total = np.empty((2 * labels.size + 1, 2), np.int32), 0
    for y in range(height):
        for x in range(width):
            a = labels[y, x]
            for b in (labels[y, min(x + 1, width - 1)], labels[min(y + 1, height - 1), x]):
                pairs[total, 0], pairs[total, 1] = a, b
                total += a != b
    for k in range(total):
        starts[pairs[k, 0] + 2] += 1
        starts[pairs[k, 1] + 2] += 1
    starts = np.cumsum(starts)
    others = np.empty(2 * total, np.int32)
    for k in range(total):
        for side in range(2):
            s = pairs[k, side]
            others[starts[s + 1]] = pairs[k, 1 - side]
            starts[s + 1] += 1
    degrees, lengths = np.zeros(count, np.int64), np.empty(2 * total, np.int32)
    slots, size = np.full(count, -1, np.int64), 0
    for s in range(count):
        first = size
        for k in range(starts[s], starts[s + 1]):
            other = others[k]
            if slots[other] < first:
                slots[other], others[size], lengths[size] = size, other, 0
                size += 1
            lengths[slots[other]] += 1
        degrees[s] = size - first
    return degrees, others[:size].astype(np.int64), lengths[:size].copy()


@njit(cache=True, nogil=True)
def link_candidates(
    offsets: np.ndarray, members: np.ndarray, starts: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Return (3, K): each pair of adjacent candidates of one mask, both ways, and their edge.

    Superpixel s has the neighbours `others[starts[s]:starts[s + 1]]`.
    """
    links = np.empty((3, (starts[members + 1] - starts[members]).sum()), np.int64)
    slots, size = np.full(len(starts) - 1, -1, np.int64), 0
    for n in range(len(offsets) - 1):
        for p in range(offsets[n], offsets[n + 1]):
            slots[members[p]] = p
        for p in range(offsets[n], offsets[n + 1]):
            for edge in range(starts[members[p]], starts[members[p] + 1]):
                links[0, size], links[1, size], links[2, size] = p, slots[others[edge]], edge
                size += slots[others[edge]] >= offsets[n]
    return links[:, :size]


@njit(cache=True, nogil=True)
def bilateral_step(
    scores: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    colours: np.ndarray,
    low: float,
    high: float,
    sigma: float,
) -> np.ndarray:
    """Replace each of (P,) scores in (low, high] by a mean over itself and two hops around it.

    The weight is a Gaussian of the distance in mean colour. A superpixel that is no candidate
    counts as 0.
    """
    filtered = scores.copy()
    known, seen = np.zeros(len(colours)), np.full(len(colours), -1, np.int64)
    for n in range(len(offsets) - 1):
        for p in range(offsets[n], offsets[n + 1]):
            known[members[p]] = scores[p]
        for p in range(offsets[n], offsets[n + 1]):
            if not low < scores[p] <= high:
                continue
            s, total, weights = members[p], 1.0 * scores[p], 1.0
            seen[s] = p
            for near in others[starts[s] : starts[s + 1]]:
                for k in range(starts[near] - 1, starts[near + 1]):
                    other = near if k < starts[near] else others[k]
                    if seen[other] != p:
                        seen[other], distance = p, 0.0
                        for c in range(3):
                            distance += (colours[s, c] - colours[other, c]) ** 2
                        weight = math.exp(-distance / (2 * sigma**2))
                        total, weights = total + weight * known[other], weights + weight
            filtered[p] = total / weights
        for p in range(offsets[n], offsets[n + 1]):
            known[members[p]] = 0
    return filtered
