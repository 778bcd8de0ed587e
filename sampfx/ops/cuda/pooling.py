"""The twin of `superpixel_pooling`: a thread for each channel of each feature cell.

Shapes: features of h x w x C; a map of H x W with S superpixels.
"""

from typing import Any

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from sampfx.ops.cuda.launch import launch


def pool(features: Tensor, labels: np.ndarray, taps: list[np.ndarray], count: int) -> Tensor:
    """(S, C) float32 means. `taps` are the positions and ranges of the rows, then the columns."""
    geometry = [torch.tensor(part, device=features.device) for part in (labels, *taps)]
    ids = geometry[0].flatten()
    areas = ids.new_zeros(count).index_add_(0, ids, torch.ones_like(ids))  # bincount would wait
    return _Sums.apply(features.float().contiguous(), geometry, count) / areas.clamp(min=1)[:, None]


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, geometry: list[Tensor], count: int) -> Tensor:
        ctx.geometry, ctx.shape = geometry, features.shape
        sums = features.new_zeros(count, features.shape[2])
        launch(_exchange, features.numel(), features.device, *geometry, features, sums, False)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cells, sums = gradient.new_zeros(ctx.shape), gradient.contiguous()
        launch(_exchange, cells.numel(), cells.device, *ctx.geometry, cells, sums, True)
        return cells, None, None


@cuda.jit(cache=True)
def _exchange(
    count: int,
    labels: np.ndarray,
    ys: np.ndarray,
    row_ranges: np.ndarray,
    xs: np.ndarray,
    column_ranges: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    backward: bool,
) -> None:
    """Add each cell to the superpixels of the pixels that read it, or those back to the cell."""
    width, channels = cells.shape[1], cells.shape[2]
    for index in range(cuda.grid(1), count, cuda.gridsize(1)):
        i, j, c = index // (width * channels), index // channels % width, index % channels
        end = column_ranges[j, 1]
        for y in range(row_ranges[i, 0], row_ranges[i, 1]):
            vertical, weight = np.float32(1) - abs(ys[y] - np.float32(i)), np.float32(0)
            for x in range(column_ranges[j, 0], end):
                weight += vertical * (np.float32(1) - abs(xs[x] - np.float32(j)))
                label = np.int64(labels[y, x])
                if x + 1 == end or labels[y, x + 1] != label:
                    if backward:
                        cells[i, j, c] += weight * sums[label, c]
                    else:
                        cuda.atomic.add(sums, (label, c), weight * cells[i, j, c])
                    weight = np.float32(0)
