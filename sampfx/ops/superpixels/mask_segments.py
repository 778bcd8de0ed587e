"""Packed masks from sets of superpixels.

Shapes: L label maps of H x W with S segments in all; N masks.
"""

import numpy as np
from numba import njit

from sampfx.errors import InputError
from sampfx.ops.masks.bitmasks import ONE, Packed, allocate, at, for_each, locate
from sampfx.ops.threads import thread_map


def join_segments(
    labels: np.ndarray,
    segment_boxes: np.ndarray,
    levels: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
) -> Packed:
    """Make mask n the union of the segments `members[offsets[n]:offsets[n + 1]]`.

    Each segment is packed once, however many masks hold it, and a mask is then an OR of words.

    Args:
        labels: (L, H, W) int32, with ids that are unique over all maps.
        segment_boxes: (S, 4) xyxy. Each holds its whole segment.
        levels: (N,) the map that each mask's segments come from.
        offsets: (N + 1,) int64, rising from 0 to the number of members.
        members: int64 segment ids.
    """
    height, width = labels.shape[1:]
    used = np.zeros((len(segment_boxes), 1), bool)
    used[members] = True
    segments = allocate(segment_boxes * used, height, width)
    if not all(thread_map(lambda level: _pack_map(labels[level], segments), np.unique(levels))):
        raise InputError(f"labels must lie in [0, {len(segment_boxes)}), the number of boxes")
    crops = np.zeros((len(levels), 4), np.int64)
    _join_crops(segments.crops, offsets, members, crops)
    masks = allocate(crops * [1, 64, 1, 64], height, width)
    for_each(_join, len(levels), segments, offsets, members, masks)
    return masks


@njit(cache=True, nogil=True)
def _pack_map(labels: np.ndarray, segments: Packed) -> bool:
    words, offsets, crops = segments
    height, width = labels.shape
    # Per column, the row at which the present segment began: a run is written when it ends.
    tops = np.zeros(width, np.int64)
    ended = np.empty(width, np.int64)
    for y in range(height):
        band, below = y >> 6, min(y + 1, height - 1)
        last = y & 63 == 63 or y == height - 1
        count = 0
        for x in range(width):
            ended[at(count)] = x
            count += last | (labels[y, x] != labels[below, x])
        for i in range(count):
            x = ended[i]
            s = labels[y, at(x)]
            if not 0 <= s < len(crops):
                return False
            if crops[s, 0] <= x < crops[s, 2] and crops[s, 1] <= band < crops[s, 3]:
                word = offsets[s] + (band - crops[s, 1]) * (crops[s, 2] - crops[s, 0])
                run = (ONE << (y & 63) << 1) - (ONE << (tops[at(x)] & 63))
                words[at(word + x - crops[s, 0])] |= run
            tops[at(x)] = y + 1
    return True


@njit(cache=True, nogil=True)
def _join_crops(
    crops: np.ndarray, offsets: np.ndarray, members: np.ndarray, joined: np.ndarray
) -> None:
    for n in range(len(joined)):
        left, top, right, bottom = 1 << 40, 1 << 40, 0, 0
        for i in range(offsets[n], offsets[n + 1]):
            s = members[i]
            if crops[s, 2]:
                left, top = min(left, crops[s, 0]), min(top, crops[s, 1])
                right, bottom = max(right, crops[s, 2]), max(bottom, crops[s, 3])
        joined[n, 0], joined[n, 1], joined[n, 2], joined[n, 3] = left, top, right, bottom


@njit(cache=True, nogil=True)
def _join(
    start: int, stop: int, segments: Packed, bounds: np.ndarray, members: np.ndarray, masks: Packed
) -> None:
    words, offsets, crops = segments
    new_words, new_offsets, new_crops = masks
    for n in range(start, stop):
        origin, stride = locate(new_offsets, new_crops, n)
        for i in range(bounds[n], bounds[n + 1]):
            s = members[i]
            source, columns = offsets[s], crops[s, 2] - crops[s, 0]
            for band in range(crops[s, 1], crops[s, 3]):
                target = origin + band * stride + crops[s, 0]
                for x in range(columns):
                    new_words[at(target + x)] |= words[at(source + x)]
                source += columns
