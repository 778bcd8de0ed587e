"""Boxes and points as users give them.

Shapes: N prompts, in the pixels of the photograph. Boxes are xyxy.
"""

from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.ops.boxes import are_shares, sides, upright
from sampfx.structures.frame import Size
from sampfx.structures.masks import CompactMasks


def checked_boxes(boxes: Any, size: Size, name: str = "boxes") -> np.ndarray:
    """(N, 4) float64, cut to a photograph of this size. Each must have an area in it.

    A box that was dragged up or to the left is turned round.
    """
    given = _rows(boxes, name, "x1, y1, x2, y2")
    _refuse_shares(name, given, size)
    _refuse(name, given, (sides(given) == 0).any(1), "has no area; a box is x1, y1, x2, y2")
    cut = cut_to(upright(given), size)
    _refuse(name, given, (sides(cut) <= 0).any(1), f"lies outside {_photograph(size)}")
    return cut


def checked_points(points: Any, size: Size) -> np.ndarray:
    """(N, 2) float64 centres of the pixels that the points lie in."""
    given, ends = _rows(points, "points", "x, y"), np.array(size[::-1])
    _refuse_shares("points", given, size)
    outside = ((given < 0) | (given > ends)).any(1)
    _refuse("points", given, outside, f"lies outside {_photograph(size)}; a point is x, y")
    return np.minimum(np.floor(given), ends - 1) + 0.5


def cut_to(boxes: np.ndarray, size: Size) -> np.ndarray:
    return boxes.clip(0, size[::-1] * 2)


def within_boxes(masks: CompactMasks, boxes: np.ndarray) -> CompactMasks:
    """Cut each mask to the pixels that its box touches. One that has none there fills its box."""
    whole, parts = np.array([0, 0, masks.width, masks.height]), [masks[:0]]
    outer = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).astype(int)
    for n, box in enumerate(outer):
        own = masks[n : n + 1].crop(box)
        if not own.areas[0]:
            own = CompactMasks.from_dense(np.ones((1, own.height, own.width), bool))
        parts.append(own.crop(whole - np.tile(box[:2], 2)))
    return CompactMasks.cat(parts)


def _rows(values: Any, name: str, columns: str) -> np.ndarray:
    width = len(columns.split())
    try:
        rows = np.array(values.tolist() if hasattr(values, "tolist") else values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be rows of {width} numbers: {columns}") from None
    if rows.shape not in ((0,), (width,)) and rows.shape[1:] != (width,):
        raise InputError(f"{name} must have the shape (N, {width}), {columns}; got {rows.shape}")
    rows = rows.reshape(-1, width)
    _refuse(name, rows, ~np.isfinite(rows).all(1), "is not finite")
    return rows


def _refuse_shares(name: str, given: np.ndarray, size: Size) -> None:
    if min(size) > 1 and are_shares(given):
        raise InputError(f"{name} must be in pixels, not in shares of the photograph's sides")


def _refuse(name: str, rows: np.ndarray, wrong: np.ndarray | np.bool_, reason: str) -> None:
    if wrong.any():
        first = wrong.argmax()
        raise InputError(f"{name}[{first}] = {rows[first].round(3).tolist()} {reason}")


def _photograph(size: Size) -> str:
    return f"the photograph of {size[1]}x{size[0]}"
