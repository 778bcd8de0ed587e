"""The single fields of an annotation file's records, as labelling tools write them."""

import math
import re
import unicodedata
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.ops.masks.rle import RleError
from sampfx.structures.masks import CompactMasks

Id = int | str
Box = tuple[float, float, float, float]


def is_labelme(content: dict) -> bool:
    return isinstance(content.get("shapes"), list) and "imagePath" in content


def read_records(content: dict, key: str) -> list[dict]:
    records = content.get(key)
    if records is None and is_labelme(content):
        raise InputError("it is labelme's; `sampfx convert labelme FOLDER` makes a COCO file")
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise InputError(f"not a COCO or LVIS annotation file: it has no list of '{key}'")
    if not records:
        raise InputError(f"its list of '{key}' is empty")
    return records


def read_id(record: dict, key: str) -> Id:
    value = record.get(key)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise InputError(f"'{key}' must be a whole number or a string; got {value!r:.60}")
    return value


def category_name(category: dict) -> str:
    """With its accents composed, as they are typed."""
    return unicodedata.normalize("NFC", str(category.get("name") or category["id"]))


def read_number(value: Any, key: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"'{key}' needs a finite number; got {value!r:.60}")


def read_whole_number(value: Any, key: str) -> int:
    if not (number := read_number(value, key)).is_integer():
        raise InputError(f"'{key}' needs a whole number; got {value!r:.60}")
    return int(number)


def read_attributes(record: dict) -> dict:
    """CVAT's, which always include `occluded`."""
    attributes = record.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def read_rotation(record: dict) -> float:
    """In degrees. A word under that name is an attribute of the user's own."""
    degrees = read_attributes(record).get("rotation") or 0
    is_word = isinstance(degrees, str) and not re.fullmatch(r"\s*[-+]?[\d.]+\s*", degrees)
    return 0 if is_word else read_number(degrees, "rotation")


def box_corners(box: Box) -> list[float]:
    return [box[index] for index in (0, 1, 2, 1, 2, 3, 0, 3)]


def outlines_box(segmentation: Any, box: Box) -> bool:
    try:
        points = np.array(segmentation, np.float64).reshape(4, 2)
    except (TypeError, ValueError, OverflowError):
        return False
    return np.allclose(np.sort(points, axis=0), np.reshape(box, (2, 2)).repeat(2, axis=0), atol=0.1)


def rotated_box(box: Box, degrees: float, height: int, width: int) -> tuple[list, Box | None]:
    """Turn a box clockwise about its centre, as CVAT does.

    Returns:
        Its polygon, and the upright box around that; None if the image cuts off a corner.
    """
    points = np.reshape(box_corners(box), (4, 2))
    centre, cos, sin = points.mean(0), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    points = (points - centre) @ [[cos, sin], [-sin, cos]] + centre
    (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    is_inside = min(left, top) >= 0 and right <= width and bottom <= height
    return [points.ravel().tolist()], (left, top, right, bottom) if is_inside else None


def read_box(values: Any) -> Box | None:
    """None for a box of no size. One that was dragged up or to the left is turned round."""
    if not isinstance(values, list) or len(values) != 4:
        raise InputError(f"'bbox' must be [x, y, width, height]; got {values!r:.60}")
    x, y, width, height = (read_number(value, "bbox") for value in values)
    (left, right), (top, bottom) = sorted((x, x + width)), sorted((y, y + height))
    return (left, top, right, bottom) if width or height else None


def read_rle(rle: dict, height: int, width: int) -> dict[str, Any]:
    """Check an RLE now, while its annotation can be named. Empty if it holds no pixel."""
    if not rle.get("counts"):
        return {}
    for key in ("size", "counts"):
        if isinstance(values := rle.get(key), list) and set(map(type, values)) != {int}:
            rle = {**rle, key: [read_whole_number(value, key) for value in values]}
    try:
        masks = CompactMasks.from_rles([rle], height, width)
    except RleError as error:
        is_swapped = rle.get("size") == [width, height] and width != height
        raise InputError(error.reason + "; are width and height swapped?" * is_swapped) from None
    return masks.to_rles()[0] if masks.areas[0] else {}
