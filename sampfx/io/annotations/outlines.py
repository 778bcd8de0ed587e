"""The `segmentation` of an annotation or a result: polygons, or an RLE."""

from collections import Counter
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.limits import MAX_OUTLINE

Segmentation = list[np.ndarray] | dict[str, Any]


def read_polygons(parts: Any, height: int, width: int, left_out: Counter[str]) -> list[np.ndarray]:
    """Check one object's polygons, and return each as x0, y0, x1, y1, ...

    Parts of fewer than three points are dropped, and counted in `left_out`.
    """
    if not isinstance(parts, list):
        raise InputError(f"'segmentation' must be a list of polygons or an RLE; got {parts!r:.60}")
    if parts and not any(isinstance(part, list | dict) for part in parts):
        parts = [parts]  # one polygon, without the list around it
    reach = 10 * max(height, width, 1000)
    kept, bound = [], 0.0
    for part in parts:
        try:
            points = np.array(part, np.float64).ravel()
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"a polygon must be a list of numbers; got {part!r:.60}") from None
        if len(points) < 6:
            left_out["polygon parts of fewer than three points"] += 1
        elif len(points) % 2:
            raise InputError(f"a polygon must consist of x, y pairs; got {len(points)} numbers")
        elif not (farthest := np.abs(points).max()) <= reach:
            raise InputError("a polygon has a point that is not a number or far outside the image")
        else:
            kept.append(points)
            bound += len(points) * farthest
    # The bound spares nearly every object the measuring.
    if bound > MAX_OUTLINE and sum(map(_length, kept)) > MAX_OUTLINE:
        raise InputError(f"its outline is longer than {MAX_OUTLINE:,} pixels; give it as an RLE")
    return kept


def to_rle(segmentation: Segmentation, height: int, width: int) -> dict[str, Any]:
    """The compressed RLE of a checked segmentation: the union of its parts, which may be none."""
    if isinstance(segmentation, dict):
        return segmentation
    if not segmentation:
        empty: Any = {"size": [height, width], "counts": [height * width]}
        return dict(coco_mask.frPyObjects(empty, height, width))
    return dict(coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width)))


def polygon_area(points: np.ndarray) -> float:
    """Of one part, x0, y0, x1, y1, ..., by the shoelace formula."""
    x, y = points[::2] - points[0], points[1::2] - points[1]
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def _length(points: np.ndarray) -> float:
    corners = points.reshape(-1, 2)
    return np.abs(corners - np.roll(corners, 1, axis=0)).max(axis=1).sum()
