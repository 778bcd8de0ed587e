"""A sparse matrix times dense rows, with gradients for both."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor


def sparse_product(
    rows: Tensor, columns: Tensor, weights: Tensor, dense: Tensor, count: int
) -> Tensor:
    """Add `weights[k] * dense[columns[k]]` to row `rows[k]` of a zero (count, C) float32 matrix.

    Args:
        rows, columns: (K,) int32 or int64, in any order. Repeated entries add up.
        weights: (K,).
        dense: (any, C).
    """
    if dense.device.type == "cpu":
        return _Product.apply(rows, columns, weights.float(), dense.float(), count)
    return product_with_torch(rows, columns, weights.float(), dense.float(), count)


def product_with_torch(
    rows: Tensor, columns: Tensor, weights: Tensor, dense: Tensor, count: int
) -> Tensor:
    """The same on any device. It holds a (K, C) temporary."""
    terms = dense.index_select(0, columns) * weights[:, None]
    return dense.new_zeros(count, dense.shape[1]).index_add_(0, rows, terms)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, columns: Tensor, weights: Tensor, dense: Tensor, count: int
    ) -> Tensor:
        ctx.shape = dense.shape
        ctx.save_for_backward(rows, columns, weights, dense if weights.requires_grad else None)
        sums = dense.new_zeros(count, dense.shape[1])
        _accumulate(*_arrays(rows, columns, weights, dense, sums))
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, columns, weights, dense = ctx.saved_tensors
        to_weights, to_dense = None, gradient.new_zeros(ctx.shape)
        _accumulate(*_arrays(columns, rows, weights, gradient, to_dense))
        if dense is not None:
            to_weights = torch.from_numpy(_dots(*_arrays(rows, columns, gradient, dense)))
        return None, None, to_weights, to_dense, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    """A contiguous tensor shares its memory with its array."""
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, dense: np.ndarray, sums: np.ndarray
) -> None:
    for k in range(len(rows)):
        row, column, weight = np.uint64(rows[k]), np.uint64(columns[k]), weights[k]
        for c in range(dense.shape[1]):
            sums[row, c] += weight * dense[column, c]


@njit(cache=True, nogil=True, fastmath=True)
def _dots(rows: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    dots = np.empty(len(rows), np.float32)
    for k in range(len(rows)):
        row, column, total = np.uint64(rows[k]), np.uint64(columns[k]), np.float32(0)
        for c in range(left.shape[1]):
            total += left[row, c] * right[column, c]
        dots[k] = total
    return dots
