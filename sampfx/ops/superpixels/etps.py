"""ETPS (Yao et al. 2015): move ever smaller blocks between superpixels while an energy falls.

The energy is the squared distance of each pixel from its superpixel's mean in colour and in
position, plus the length of the boundaries. No move may disconnect a superpixel or make it too
small. A block is a row of FIELDS numbers: its mean colour and position, then its area.
"""

import math

import numpy as np
from numba import njit

FIELDS = 6
AREA = 5
# The 8 neighbours, clockwise from above. The even ones share a side with the centre.
_RING = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


def etps_labels(
    colours: np.ndarray,
    count: int,
    compactness: float,
    smoothness: float,
    min_size: float,
    iterations: int,
) -> np.ndarray:
    """Optimise a grid of exactly `count` superpixels, coarse to fine.

    Args:
        colours: (H, W, 3).
        count: From 1 to H * W.
        compactness: The colour distance that costs as much as one grid step of distance.
        smoothness: The cost of a pair of 8-neighbours with different labels, in squared colour.
        min_size: No superpixel shrinks below this share of the mean area.
        iterations: The most sweeps for each size of block.

    Returns:
        (H, W) int32 from 0, each label 4-connected.
    """
    height, width = colours.shape[:2]
    if colours.shape != (height, width, 3) or not 1 <= count <= height * width:
        raise ValueError(f"{count} superpixels from colours of shape {colours.shape}")
    area = height * width / count
    rows = round(height / math.sqrt(area))
    rows = min(max(rows, math.ceil(count / width)), height, count)
    side = min(height / rows, width / math.ceil(count / rows))

    pyramid = [_pixel_blocks(np.array(colours, np.float32, order="C"), compactness / area**0.5)]
    while 2 ** len(pyramid) <= side / 2:
        pyramid.append(_halved(pyramid[-1]))
    labels = _grid(pyramid[-1].shape[0], pyramid[-1].shape[1], rows, count)
    for level in reversed(range(len(pyramid))):
        blocks = pyramid[level]
        # A superpixel that blocks had shrunk to the limit could give no wrong pixel away later.
        least = max(min_size, 0.5) if level else min_size
        padded = np.pad(labels[: blocks.shape[0], : blocks.shape[1]], 1, constant_values=-1)
        _optimise(
            padded.ravel(),
            blocks.reshape(-1, FIELDS),
            blocks.shape[1],
            count,
            float(smoothness * 2**level),
            float(least * area),
            int(iterations),
        )
        labels = padded[1:-1, 1:-1]
        if level:
            labels = labels.repeat(2, axis=0).repeat(2, axis=1)
    return np.ascontiguousarray(labels)


def _grid(height: int, width: int, rows: int, count: int) -> np.ndarray:
    """Rows of equal height whose numbers of cells differ by one at most, and sum to the count."""
    firsts = np.arange(rows + 1) * count // rows
    row = np.arange(height) * rows // height
    cells = np.diff(firsts)[row, None]
    return (firsts[row, None] + np.arange(width) * cells // width).astype(np.int32)


def _stays_connected(same: int) -> bool:
    """Whether the side neighbours among the ring's set bits are joined without the centre."""
    bits = [same >> index & 1 for index in range(8)]
    sides = range(0, 8, 2)
    return sum(bits[i] and not (bits[i - 1] and bits[i - 2]) for i in sides) == 1


_REMOVABLE = np.array([_stays_connected(same) for same in range(256)])
_ROWS, _COLUMNS = np.array(_RING).T.copy()


@njit(cache=True, nogil=True)
def _pixel_blocks(colours: np.ndarray, position_scale: float) -> np.ndarray:
    blocks = np.empty((colours.shape[0], colours.shape[1], FIELDS), np.float32)
    for y in range(colours.shape[0]):
        for x in range(colours.shape[1]):
            for channel in range(3):
                blocks[y, x, channel] = colours[y, x, channel]
            blocks[y, x, 3] = y * position_scale
            blocks[y, x, 4] = x * position_scale
            blocks[y, x, AREA] = 1
    return blocks


@njit(cache=True, nogil=True)
def _halved(fine: np.ndarray) -> np.ndarray:
    blocks = np.zeros(((fine.shape[0] + 1) // 2, (fine.shape[1] + 1) // 2, FIELDS), np.float32)
    for y in range(fine.shape[0]):
        for x in range(fine.shape[1]):
            block = blocks[y >> 1, x >> 1]
            block[AREA] += fine[y, x, AREA]
            share = fine[y, x, AREA] / block[AREA]
            for field in range(AREA):
                block[field] += share * (fine[y, x, field] - block[field])
    return blocks


@njit(cache=True, nogil=True)
def _optimise(
    labels: np.ndarray,
    blocks: np.ndarray,
    width: int,
    count: int,
    smoothness: float,
    min_area: float,
    iterations: int,
) -> None:
    """Move blocks in place. `labels` is flat, with a border of -1 that `blocks` lacks."""
    height, pitch = len(blocks) // width, width + 2
    ring = np.empty(8, np.int64)
    for i in range(8):
        ring[i] = _ROWS[i] * pitch + _COLUMNS[i]
    means = np.zeros((count, FIELDS))
    for y in range(height):
        for x in range(width):
            label, block = labels[(y + 1) * pitch + x + 1], y * width + x
            for field in range(AREA):
                means[label, field] += blocks[block, AREA] * blocks[block, field]
            means[label, AREA] += blocks[block, AREA]
    for label in range(count):
        for field in range(AREA):
            means[label, field] /= means[label, AREA]

    # Flags take the place of the paper's queue, so that memory is read in order.
    waiting = np.ones(len(labels), np.bool_)
    for sweep in range(iterations):
        moved = False
        # Alternate directions let a boundary travel far either way.
        step = 1 - 2 * (sweep & 1)
        for y in range((sweep & 1) * (height - 1), height if step > 0 else -1, step):
            for x in range((sweep & 1) * (width - 1), width if step > 0 else -1, step):
                at = (y + 1) * pitch + x + 1
                if not waiting[at]:
                    continue
                waiting[at] = False
                own, block = labels[at], y * width + x
                same = friends = 0
                for i in range(8):
                    alike = labels[at + ring[i]] == own
                    same |= alike << i
                    friends += alike
                area = blocks[block, AREA]
                if not _REMOVABLE[same] or means[own, AREA] - area < min_area:
                    continue
                best = tried = own
                least = _change(means, own, blocks, block, -area) - smoothness * friends
                for side in range(0, 8, 2):
                    other = labels[at + ring[side]]
                    if other < 0 or other in (own, tried):
                        continue
                    tried = other
                    cost = _change(means, other, blocks, block, area)
                    for i in range(8):
                        cost -= smoothness * (labels[at + ring[i]] == other)
                    if cost < least - 1e-6:
                        best, least = other, cost
                if best != own:
                    _add(means, own, blocks, block, -area)
                    _add(means, best, blocks, block, area)
                    labels[at] = best
                    for i in range(8):
                        waiting[at + ring[i]] = True
                    moved = True
        if not moved:
            break


@njit(cache=True, nogil=True, inline="always")
def _change(means: np.ndarray, label: int, blocks: np.ndarray, block: int, area: float) -> float:
    """By how much a superpixel's squared error changes if it gains `area` pixels like the block."""
    distance = 0.0
    for field in range(AREA):
        distance += (blocks[block, field] - means[label, field]) ** 2
    return distance * abs(area) * means[label, AREA] / (means[label, AREA] + area)


@njit(cache=True, nogil=True, inline="always")
def _add(means: np.ndarray, label: int, blocks: np.ndarray, block: int, area: float) -> None:
    means[label, AREA] += area
    share = area / means[label, AREA]
    for field in range(AREA):
        means[label, field] += share * (blocks[block, field] - means[label, field])
