"""Grids of logits that differ in shape, as the kernels read them."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Grids(NamedTuple):
    """N grids. Choosing among them moves `starts` and `shapes`, and copies no values."""

    values: np.ndarray  # flat float32
    starts: np.ndarray  # (N,) int64
    shapes: np.ndarray  # (N, 2) int64: rows and columns


def stacked(logits: np.ndarray) -> Grids:
    """The grids of an (N, R, C) array."""
    count, rows, columns = logits.shape
    values = np.require(logits, np.float32, ["C", "W"]).reshape(-1)
    return Grids(values, np.arange(count) * rows * columns, np.tile([rows, columns], (count, 1)))


@njit(cache=True, nogil=True)
def grid_of(grids: Grids, n: int) -> np.ndarray:
    start, rows, columns = grids.starts[n], grids.shapes[n, 0], grids.shapes[n, 1]
    return grids.values[start : start + rows * columns].reshape(rows, columns)


@njit(cache=True, nogil=True, inline="always")
def tap(pixel: int, low: float, high: float, size: int) -> tuple[int, int, np.float32]:
    """The two of `size` cells from low to high around a pixel's centre, and the second's weight."""
    position = min(max((pixel + 0.5 - low) * size / (high - low) - 0.5, 0.0), size - 1.0)
    return int(position), min(int(position) + 1, size - 1), np.float32(position - int(position))


@njit(cache=True, nogil=True)
def at_pixels(grids: Grids, windows: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """(N, K, K) values of grids over (N, 4) windows, at (N, K) pixel columns and rows."""
    found = np.empty((len(xs), ys.shape[1], xs.shape[1]), np.float32)
    for n in range(len(xs)):
        grid = grid_of(grids, n)
        for i in range(ys.shape[1]):
            a, b, v = tap(ys[n, i], windows[n, 1], windows[n, 3], grid.shape[0])
            for j in range(xs.shape[1]):
                c, d, u = tap(xs[n, j], windows[n, 0], windows[n, 2], grid.shape[1])
                upper = grid[a, c] + (grid[a, d] - grid[a, c]) * u
                found[n, i, j] = upper + (grid[b, c] + (grid[b, d] - grid[b, c]) * u - upper) * v
    return found
