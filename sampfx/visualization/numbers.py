"""A picture of objects in which each carries its number. Shapes: N masks, numbered from 1."""

import functools
import math

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches
from sampfx.visualization.overlay import LONGEST_SIDE, outline_width, paint_masks

# Font sizes in pixels of the picture, and a digit's width and height as shares of them.
SMALLEST_FONT, LARGEST_FONT = 13, 32
DIGIT_WIDTH, DIGIT_HEIGHT = 0.6, 0.75
# How far a picture may grow to make room for its numbers. JPEG allows no longer side.
MAX_SCALE, MAX_PIXELS, MAX_SIDE = 4, 25_000_000, 65_500


def draw_numbered(image: np.ndarray, masks: CompactMasks) -> np.ndarray:
    """Fill and outline masks as `draw_masks` does, and write n + 1 on mask n.

    Args:
        image: (H, W, 3) RGB uint8, of the masks' size. It is left as it is.

    Returns:
        RGB uint8. It has the size that `draw_masks` gives, or a larger one if most objects would
        then be too small for their numbers.
    """
    height, width = image.shape[:2]
    sides = np.sqrt(masks.areas)
    small_side = float(np.quantile(sides[sides > 0], 0.25)) if sides.any() else max(height, width)
    scale = _scale(height, width, _extent(len(masks), SMALLEST_FONT).max() / small_side)
    size = max(round(height * scale), 1), max(round(width * scale), 1)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    ground = cv2.resize(image, size[::-1], interpolation=method)
    # An outline for the whole picture's size would fill the small objects of a large one.
    thickness = min(outline_width(size), max(round(small_side * scale / 16), 1))
    picture = Image.fromarray(paint_masks(ground, masks.resize(*size), thickness))
    pen = ImageDraw.Draw(picture)
    for number, centre, font_size in place_numbers(masks, size):
        style: dict = {"font": _font(font_size), "anchor": "mm", "stroke_width": 2}
        pen.text(centre, str(number), "white", stroke_fill="black", **style)
    return np.array(picture)


def place_numbers(
    masks: CompactMasks, size: tuple[int, int]
) -> list[tuple[int, tuple[int, int], int]]:
    """The number, its x and y, and its font size for each mask that is not empty.

    A number stands at the innermost point of its object. If it would hide the object, it stands
    beside it, where no other small object is. It avoids the other numbers wherever there is room.

    Args:
        size: The picture's height and width.
    """
    factors, ends = np.divide(size, (masks.height, masks.width))[::-1], np.array(size[::-1])
    order = np.argsort(masks.areas, kind="stable")  # the small ones have the least choice
    order = order[masks.areas[order] > 0]
    boxes, sides = masks.boxes * np.tile(factors, 2), np.sqrt(masks.areas * factors.prod())
    is_small = sides < _extent(len(masks), SMALLEST_FONT).max() / 1.5
    numbered, occupied = np.zeros(size, bool), np.zeros(size, bool)
    for box in boxes[order[is_small[order]]]:
        occupied[_window(box[:2], box[2:])] = True

    placed = []
    for n, ((rows, columns), inside) in zip(order.tolist(), patches(masks[order]), strict=True):
        fitting = sides[n] / 2 / max(DIGIT_WIDTH * len(str(n + 1)), 1)
        font_size = int(np.clip(min(fitting, max(size) / 40), SMALLEST_FONT, LARGEST_FONT))
        half = _extent(n + 1, font_size) / 2
        middle = (_innermost(inside) + (columns.start, rows.start) + 0.5) * factors
        # A small object's number clears its box, and a larger one's steps aside within it.
        low, high = (boxes[n, :2] - 1, boxes[n, 2:] + 1) if is_small[n] else (middle, middle)
        (left, top), (right, bottom), (x, y) = low - half, high + half, middle
        around = [(x, top), (right, y), (x, bottom), (left, y)]
        places = np.array([*around, middle] if is_small[n] else [middle, *around])
        places = places.clip(half, np.maximum(ends - half, half)).round()
        windows = [_window(place - half, place + half) for place in places]
        clashes = [
            (numbered[window].sum(), is_small[n] and k < 4 and occupied[window].any())
            for k, window in enumerate(windows)
        ]
        best = clashes.index(min(clashes))
        numbered[windows[best]] = True
        placed.append((n + 1, (int(places[best, 0]), int(places[best, 1])), font_size))
    return placed


def _scale(height: int, width: int, needed: float) -> float:
    most = min(MAX_SCALE, math.sqrt(MAX_PIXELS / (height * width)), MAX_SIDE / max(height, width))
    return max(min(LONGEST_SIDE / max(height, width), 1), min(needed, most))


def _extent(number: int, font_size: int) -> np.ndarray:
    """The width and height of a number, with its dark rim."""
    return font_size * np.array([DIGIT_WIDTH * len(str(number)), DIGIT_HEIGHT]) + 4


def _innermost(inside: np.ndarray) -> np.ndarray:
    """The x and y farthest from the outline. The centroid of a ring or a crescent is outside it."""
    depths = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    deepest = np.flatnonzero(depths == depths.max())
    return np.array(np.unravel_index(deepest[len(deepest) // 2], depths.shape)[::-1])


def _window(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = (max(round(value), 0) for value in low.tolist() + high.tolist())
    return slice(top, bottom), slice(left, right)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
