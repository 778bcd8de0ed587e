"""Arithmetic on xyxy boxes. `centres` and `sides` take arrays and tensors alike."""

from typing import Any

import numpy as np


def centres(boxes: Any) -> Any:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Any) -> Any:
    return boxes[..., 2:] - boxes[..., :2]


def upright(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes with x1 <= x2 and y1 <= y2, from any two opposite corners."""
    return np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)


def are_shares(coordinates: np.ndarray) -> bool:
    """Whether boxes or points are plainly in shares of the image's sides, and not in pixels.

    Shares overshoot 0 and 1 a little, so it is enough that all round to those.
    """
    return bool((coordinates % 1).any() and (np.abs(coordinates.round()) <= 1).all())


def enlarged(boxes: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """(N, 4) boxes with the same centres, and sides of at least 2 pixels times the factor."""
    halves = sides(boxes).clip(min=2) * factor / 2
    return np.concatenate([centres(boxes) - halves, centres(boxes) + halves], 1)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoU of (..., 4) boxes that broadcast; 0 where they share no area."""
    a, b = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    shared = width * np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / np.maximum(union, np.finfo(np.float64).tiny)
