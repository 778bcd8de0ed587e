"""Read square grids of features from windows of a pyramid, with a gradient.

Shapes: L maps of C channels; N windows, xyxy in image pixels; grids of M x M samples.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from torch import Tensor

from sampfx.ops.threads import split_range


def constant(values: Sequence[float], like: Tensor) -> Tensor:
    """A few numbers on a tensor's device. Copying them there would make the host wait."""
    return torch.cat([like.new_full((1,), value, dtype=torch.float32) for value in values])


def is_exporting() -> bool:
    """Whether the network is being written as a graph, which no kernel of ours can be part of."""
    return torch.jit.is_tracing() or getattr(torch.compiler, "is_compiling", bool)()


class WindowSampler:
    """Bilinear samples at the centres of a window's M x M cells. Outside a map all is zero.

    A window of M cells that is aligned with its map therefore gives those cells exactly.

    Args:
        maps: L of (B, C, H, W). One of fewer channels than the others is filled up with zeros.
        strides: Image pixels per cell of each.
    """

    def __init__(self, maps: Sequence[Tensor], strides: Sequence[float]) -> None:
        self.strides, channels = constant(strides, maps[0]), max(item.shape[1] for item in maps)
        maps = [
            F.pad(item, (0, 0, 0, 0, 0, lack)) if (lack := channels - item.shape[1]) else item
            for item in maps
        ]
        self.reader = (CellRows if maps[0].is_cpu and not is_exporting() else Sheet)(maps)

    def __call__(self, windows: Tensor, images: Tensor, levels: Tensor, size: int) -> Tensor:
        """Return (N, M, M, C) float32. No gradient flows to the windows."""
        cells = windows.detach().float() / self.strides[levels, None]
        return self.reader.sample(cells, images, levels, size)


class CellRows:
    """On a CPU: the cells of all maps are rows, which a kernel reads."""

    def __init__(self, maps: Sequence[Tensor]) -> None:
        cells = [item.permute(0, 2, 3, 1).flatten(0, 2) for item in maps]
        self.cells = (torch.cat(cells) if len(cells) > 1 else cells[0]).float().contiguous()
        starts = np.cumsum([0, *map(len, cells[:-1])])
        self.layout = np.array([(s, *m.shape[-2:]) for s, m in zip(starts, maps, strict=True)])

    def sample(self, windows: Tensor, images: Tensor, levels: Tensor, size: int) -> Tensor:
        """(N, M, M, C) for windows given in the cells of their levels."""
        layout = self.layout[levels.numpy()]
        layout[:, 0] += images.numpy() * layout[:, 1] * layout[:, 2]
        return _Sample.apply(self.cells, windows.numpy(), layout, size)


class Sheet:
    """The same on any device: the maps lie below each other, so one `grid_sample` reads all."""

    def __init__(self, maps: Sequence[Tensor]) -> None:
        # A row of zeros keeps each from the next. The first map is the widest.
        padded = [F.pad(item.float(), (0, maps[0].shape[3] - item.shape[3], 0, 1)) for item in maps]
        self.cells = torch.cat(padded, 2).transpose(0, 1).flatten(1, 2)[None]
        self.heights = constant([item.shape[2] for item in maps], self.cells)
        self.bottoms = (self.heights + 1).cumsum(0)

    def sample(self, windows: Tensor, images: Tensor, levels: Tensor, size: int) -> Tensor:
        steps = (torch.arange(size, device=windows.device) + 0.5) / size
        xs, ys = (torch.lerp(windows[:, i, None], windows[:, i + 2, None], steps) for i in (0, 1))
        heights = self.heights[levels, None]
        tops = images[:, None] * self.bottoms[-1] + self.bottoms[levels, None] - heights - 1
        ys = ys.clamp(min=-0.5).minimum(heights + 0.5) + tops
        xs, ys = 2 * xs / self.cells.shape[3] - 1, 2 * ys / self.cells.shape[2] - 1
        grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[:, :, None]), -1)
        found = F.grid_sample(self.cells, grid.flatten(1, 2)[None], align_corners=False)
        return found.squeeze(0).permute(1, 2, 0).unflatten(1, (size, size)).contiguous()


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, cells: np.ndarray, layout: np.ndarray, size: int
    ) -> Tensor:
        ctx.geometry, ctx.shape = (cells, layout), table.shape
        samples = table.new_empty(len(cells), size, size, table.shape[1])
        arrays = table.detach().numpy(), cells, layout, samples.numpy()
        split_range(lambda start, stop: _gather(start, stop, *arrays), len(cells))
        return samples

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        table = gradient.new_zeros(ctx.shape)
        cells, layout = ctx.geometry
        _scatter(table.numpy(), cells, layout, gradient.contiguous().numpy())
        return table, None, None, None


@njit(cache=True, nogil=True, inline="always")
def _taps(low: float, high: float, share: float, length: int) -> tuple[int, int, float, float]:
    """The two cells around a share of the way from low to high, and their weights."""
    position = min(max(low + (high - low) * share - 0.5, -2.0), length + 1.0)
    first = math.floor(position)
    weight = position - first
    return (
        min(max(first, 0), length - 1),
        min(max(first + 1, 0), length - 1),
        (1 - weight) * (0 <= first < length),
        weight * (0 <= first + 1 < length),
    )


@njit(cache=True, nogil=True, fastmath=True)
def _gather(
    start: int, stop: int, table: np.ndarray, cells: np.ndarray, layout: np.ndarray, out: np.ndarray
) -> None:
    size, channels = out.shape[2:]
    for n in range(start, stop):
        origin, height, width = layout[n, 0], layout[n, 1], layout[n, 2]
        for i in range(size):
            y0, y1, v0, v1 = _taps(cells[n, 1], cells[n, 3], (i + 0.5) / size, height)
            for j in range(size):
                x0, x1, u0, u1 = _taps(cells[n, 0], cells[n, 2], (j + 0.5) / size, width)
                a, b = np.uint64(origin + y0 * width + x0), np.uint64(origin + y0 * width + x1)
                c, d = np.uint64(origin + y1 * width + x0), np.uint64(origin + y1 * width + x1)
                wa, wb = np.float32(v0 * u0), np.float32(v0 * u1)
                wc, wd = np.float32(v1 * u0), np.float32(v1 * u1)
                for k in range(channels):
                    out[n, i, j, k] = (
                        wa * table[a, k] + wb * table[b, k] + wc * table[c, k] + wd * table[d, k]
                    )


@njit(cache=True, nogil=True, fastmath=True)
def _scatter(table: np.ndarray, cells: np.ndarray, layout: np.ndarray, out: np.ndarray) -> None:
    size, channels = out.shape[2:]
    for n in range(len(cells)):
        origin, height, width = layout[n, 0], layout[n, 1], layout[n, 2]
        for i in range(size):
            y0, y1, v0, v1 = _taps(cells[n, 1], cells[n, 3], (i + 0.5) / size, height)
            for j in range(size):
                x0, x1, u0, u1 = _taps(cells[n, 0], cells[n, 2], (j + 0.5) / size, width)
                for y, v in ((y0, v0), (y1, v1)):
                    for x, u in ((x0, u0), (x1, u1)):
                        cell, weight = np.uint64(origin + y * width + x), np.float32(v * u)
                        for k in range(channels):
                            table[cell, k] += weight * out[n, i, j, k]
