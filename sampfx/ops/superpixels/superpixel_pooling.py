"""The mean of a feature map over each superpixel, without a map of the image's size.

Bilinear enlargement and averaging are both linear, so together they are one sparse matrix from the
feature cells to the superpixels.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from sampfx.ops import cuda
from sampfx.ops.superpixels.sparse_product import sparse_product


def pool_superpixels(features: Tensor, labels: np.ndarray, cell: tuple[float, float]) -> Tensor:
    """Average the features, interpolated at each pixel's centre, over each superpixel.

    Args:
        features: (h, w, C). They may reach past the image, and repeat their edge where they do not.
        labels: (H, W) int32 from 0.
        cell: The height and width of a feature cell, in pixels of `labels`.

    Returns:
        (S, C) float32 for S = `labels.max() + 1`, with a gradient. Zero for a label without pixels.
    """
    taps = [_taps(*axis) for axis in zip(labels.shape, features.shape[:2], cell, strict=True)]
    count = int(labels.max()) + 1
    if cuda.has_kernels(features.device):
        from sampfx.ops.cuda.pooling import pool

        return pool(features, labels, [*taps[0], *taps[1]], count)
    matrix = _matrix(labels, *taps[0], *taps[1], count)
    rows, columns, weights = (torch.from_numpy(part).to(features.device) for part in matrix)
    return sparse_product(rows, columns, weights, features.flatten(0, 1), count)


def _taps(pixels: int, cells: int, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's position in cells, and the range of pixels that each cell has weight in."""
    positions = np.clip((np.arange(pixels) + 0.5) / cell - 0.5, 0, cells - 1)
    index = np.arange(cells)
    ranges = np.searchsorted(positions, index - 1, "right"), np.searchsorted(positions, index + 1)
    return positions.astype(np.float32), np.stack(ranges, 1)


@njit(cache=True, nogil=True)
def _matrix(
    labels: np.ndarray,
    ys: np.ndarray,
    row_ranges: np.ndarray,
    xs: np.ndarray,
    column_ranges: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # A pixel reads at most four cells. Pages that are never written cost nothing.
    rows, columns = np.empty(4 * labels.size, np.int32), np.empty(4 * labels.size, np.int32)
    weights = np.empty(4 * labels.size, np.float32)
    slots, size = np.full(count, -1, np.int64), 0
    for i in range(len(row_ranges)):
        for j in range(len(column_ranges)):
            first = size
            for y in range(row_ranges[i, 0], row_ranges[i, 1]):
                vertical = 1 - abs(ys[y] - np.float32(i))
                for x in range(column_ranges[j, 0], column_ranges[j, 1]):
                    label = np.uint32(labels[y, np.uint32(x)])
                    if slots[label] < first:
                        slots[label] = size
                        rows[size], columns[size] = label, i * len(column_ranges) + j
                        weights[size] = 0
                        size += 1
                    horizontal = 1 - abs(xs[np.uint32(x)] - np.float32(j))
                    weights[np.uint64(slots[label])] += vertical * horizontal
    areas = np.zeros(count)
    for k in range(size):
        areas[rows[k]] += weights[k]
    for k in range(size):
        weights[k] /= areas[rows[k]]
    return rows[:size], columns[:size], weights[:size]
