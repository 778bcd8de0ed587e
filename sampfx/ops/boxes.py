"""Overlap of xyxy boxes."""

import numpy as np


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoU of (..., 4) boxes that broadcast; 0 where they share no area."""
    a, b = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    shared = width * np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / np.maximum(union, np.finfo(np.float64).tiny)
