"""The bilateral step between pixels, which the thesis compares with that between superpixels.

Shapes: L maps of H x W with S superpixels in all; N masks with P candidates in all, those of mask
n being `members[offsets[n]:offsets[n + 1]]`.
"""

import numpy as np
from numba import njit

from sampfx.ops.masks.bitmasks import ONE, Packed, allocate, for_each, locate


def pixel_bilateral_masks(
    scores: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    levels: np.ndarray,
    labels: np.ndarray,
    superpixel_boxes: np.ndarray,
    rgb: np.ndarray,
    bilateral: tuple[float, float, float],
    threshold: float,
) -> Packed:
    """Give each pixel its superpixel's score, filter the ambiguous ones, and threshold them.

    A pixel of a candidate whose score is in (low, high] takes the mean over the pixels up to two
    steps away, weighted by a Gaussian of their distance in colour. A superpixel that is no
    candidate counts as 0.

    Args:
        scores: (P,).
        levels: (N,) the map of each mask.
        labels: (L, H, W) int32, unique over all maps.
        superpixel_boxes: (S, 4) xyxy.
        rgb: (H, W, 3) uint8.
        bilateral: Low, high, and the Gaussian's sigma for colours in [0, 1].
    """
    low, high, sigma = map(float, bilateral)
    boxes = _reach(scores > min(low, threshold), offsets, members, superpixel_boxes)
    masks = allocate(boxes, *labels.shape[1:])
    gaussian = np.exp(-0.5 * (np.arange(256) / 255 / sigma) ** 2)
    candidates = scores, offsets, members, len(superpixel_boxes)
    settings = low, high, float(threshold)
    for_each(_fill, len(levels), candidates, levels, labels, boxes, rgb, gaussian, settings, masks)
    return masks


@njit(cache=True, nogil=True)
def _reach(
    counted: np.ndarray, offsets: np.ndarray, members: np.ndarray, superpixel_boxes: np.ndarray
) -> np.ndarray:
    boxes = np.zeros((len(offsets) - 1, 4), np.int64)
    for n in range(len(boxes)):
        own = members[offsets[n] : offsets[n + 1]][counted[offsets[n] : offsets[n + 1]]]
        for axis in range(2 if len(own) else 0):
            boxes[n, axis] = superpixel_boxes[own, axis].min()
            boxes[n, axis + 2] = superpixel_boxes[own, axis + 2].max()
    return boxes


@njit(cache=True, nogil=True)
def _fill(
    start: int,
    stop: int,
    candidates: tuple,
    levels: np.ndarray,
    labels: np.ndarray,
    boxes: np.ndarray,
    rgb: np.ndarray,
    gaussian: np.ndarray,
    settings: tuple[float, float, float],
    masks: Packed,
) -> None:
    scores, offsets, members, count = candidates
    words, word_offsets, crops = masks
    low, high, threshold = settings
    height, width = labels.shape[1:]
    known = np.zeros(count)
    for n in range(start, stop):
        origin, stride = locate(word_offsets, crops, n)
        ids = labels[levels[n]]
        for p in range(offsets[n], offsets[n + 1]):
            known[members[p]] = scores[p]
        for y in range(boxes[n, 1], boxes[n, 3]):
            for x in range(boxes[n, 0], boxes[n, 2]):
                score = known[ids[y, x]]
                if low < score <= high:
                    total, weights = 0.0, 0.0
                    for v in range(max(y - 2, 0), min(y + 3, height)):
                        reach = 2 - abs(v - y)
                        for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                            weight = 1.0
                            for c in range(3):
                                weight *= gaussian[abs(np.int64(rgb[v, u, c]) - rgb[y, x, c])]
                            total, weights = total + weight * known[ids[v, u]], weights + weight
                    score = total / weights
                if score > threshold:
                    words[origin + (y >> 6) * stride + x] |= ONE << np.uint64(y & 63)
        for p in range(offsets[n], offsets[n + 1]):
            known[members[p]] = 0
