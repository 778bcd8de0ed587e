"""Boxes and clicks as users give them.

Shapes: N prompts of K clicks, in the pixels of the photograph. Boxes are xyxy.
"""

from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.inference.prompts.prompts import UNUSED, Prompts, cut_to
from sampfx.inference.prompts.queries import OFF, ON
from sampfx.ops.boxes import are_shares, sides, upright
from sampfx.structures.frame import Size

_SEVERAL = "K clicks on one object have the shape (1, K, 2), and their labels (1, K)"
_FILL = "Fill up a prompt that has fewer clicks with the label -1"


def checked_boxes(boxes: Any, size: Size, name: str = "boxes") -> np.ndarray:
    """(N, 4) float64, cut to a photograph of this size. Each must have an area in it.

    A box that was dragged up or to the left is turned round.
    """
    given = _numbers(boxes, name, "rows of 4 numbers: x1, y1, x2, y2")
    if given.shape not in ((0,), (4,)) and given.shape[1:] != (4,):
        raise InputError(f"{name} must have the shape (N, 4), x1, y1, x2, y2; got {given.shape}")
    given = given.reshape(-1, 4)
    _refuse(name, given, ~np.isfinite(given).all(1), "is not finite")
    _refuse_shares(name, given, size)
    _refuse(name, given, (sides(given) == 0).any(1), "has no area; a box is x1, y1, x2, y2")
    cut = cut_to(upright(given), size)
    _refuse(name, given, (sides(cut) <= 0).any(1), f"lies outside {_photograph(size)}")
    return cut


def checked_prompts(boxes: Any, points: Any, labels: Any, size: Size) -> Prompts:
    """The arguments of a `Proposer`'s call, of which `boxes` or `points` is given."""
    boxes = None if boxes is None else checked_boxes(boxes, size)
    if points is None:
        if labels is not None:
            raise InputError("labels say which points are on the object: give points too")
        return Prompts.of_boxes(boxes)
    given = _numbers(points, "points", f"rows of 2 numbers: x, y. {_FILL}")
    if given.shape not in ((0,), (2,)) and (given.ndim not in (2, 3) or given.shape[-1] != 2):
        raise InputError(f"points must have the shape (N, 2) or (N, K, 2); got {given.shape}")
    clicks = given if given.ndim == 3 else given.reshape(-1, 1, 2)
    kinds = _checked_labels(labels, clicks.shape[:2])
    if boxes is not None and len(boxes) != len(clicks):
        raise InputError(f"there are {len(boxes)} boxes, but points for {len(clicks)}. {_SEVERAL}")
    if boxes is None and not (has_one := (kinds == ON).any(1)).all():
        raise InputError(f"prompt {has_one.argmin()} has no box and no positive click. {_SEVERAL}")

    used, ends = kinds != UNUSED, np.array(size[::-1])
    _refuse("points", given, used & ~np.isfinite(clicks).all(2), "is not finite")
    _refuse_shares("points", clicks[used], size)
    outside = used & ((clicks < 0) | (clicks > ends)).any(2)
    _refuse("points", given, outside, f"lies outside {_photograph(size)}; a point is x, y")
    clicks = np.minimum(np.floor(np.where(used[..., None], clicks, 0)), ends - 1) + 0.5
    same = (clicks[:, :, None] == clicks[:, None]).all(3)
    both = (kinds == OFF) & (same & (kinds == ON)[:, None]).any(2)
    _refuse("points", given, both, "is both a positive and a negative click")
    return Prompts(boxes, clicks, kinds)


def _checked_labels(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    if labels is None:
        return np.full(shape, ON)
    given = _numbers(labels, "labels", f"numbers. {_FILL}")
    if given.shape != shape and (shape[1] != 1 or given.ndim > 1 or given.size != shape[0]):
        raise InputError(f"labels must have the shape {shape}, as the points do; got {given.shape}")
    if not np.isin(given, (ON, OFF, UNUSED)).all():
        raise InputError("a label must be 1 (on the object), 0 (not on it) or -1 (no click)")
    return given.astype(np.int64).reshape(shape)


def _numbers(values: Any, name: str, wanted: str) -> np.ndarray:
    try:
        return np.array(values.tolist() if hasattr(values, "tolist") else values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be {wanted}") from None


def _refuse_shares(name: str, given: np.ndarray, size: Size) -> None:
    if min(size) > 1 and are_shares(given):
        raise InputError(f"{name} must be in pixels, not in shares of the photograph's sides")


def _refuse(name: str, rows: np.ndarray, wrong: np.ndarray | np.bool_, reason: str) -> None:
    if wrong.any():
        rows = np.atleast_2d(rows)
        first = np.unravel_index(wrong.argmax(), rows.shape[:-1])
        place = ", ".join(map(str, first))
        raise InputError(f"{name}[{place}] = {rows[first].round(3).tolist()} {reason}")


def _photograph(size: Size) -> str:
    return f"the photograph of {size[1]}x{size[0]}"
