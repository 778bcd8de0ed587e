"""Pictures of masks over their photograph."""

import colorsys

import cv2
import numpy as np

from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

LONGEST_SIDE = 1600
FILL = 0.35
THUMBNAIL_SIDE = 720
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
LEVELS = np.arange(256).reshape(1, 256, 1)


def thumbnail_size(height: int, width: int, side: int = THUMBNAIL_SIDE) -> tuple[int, int]:
    scale = min(side / max(height, width), 1)
    return max(1, round(height * scale)), max(1, round(width * scale))


def thumbnail(image: np.ndarray, side: int = THUMBNAIL_SIDE) -> np.ndarray:
    """A copy of an (H, W, 3) image, reduced if its longer side exceeds `side`."""
    height, width = thumbnail_size(image.shape[0], image.shape[1], side)
    # Skipping pixels first keeps a large photograph as cheap as a small one.
    step = max(1, max(image.shape[:2]) // (2 * side))
    return cv2.resize(image[::step, ::step], (width, height), interpolation=cv2.INTER_AREA)


def draw_masks(image: np.ndarray, masks: CompactMasks) -> np.ndarray:
    """Fill and outline every mask in a colour of its own, small ones on top.

    Args:
        image: (H, W, 3) RGB uint8, of the masks' size. It is left as it is.

    Returns:
        RGB uint8, reduced to a longer side of `LONGEST_SIDE` if the photograph is larger.
    """
    image = thumbnail(image, LONGEST_SIDE)
    size = image.shape[0], image.shape[1]
    return paint_masks(image, masks.resize(*size), outline_width(size))


def outline_width(size: tuple[int, int]) -> int:
    """In pixels, for a picture of this height and width."""
    return max(1, round(max(size) / 400))


def paint_masks(image: np.ndarray, masks: CompactMasks, thickness: int) -> np.ndarray:
    """As `draw_masks`, on a copy of the image at its own size."""
    picture = image.copy()
    areas = masks.areas
    order = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    for index, (box, inside) in zip(order, patches(masks[order], margin=1), strict=True):
        # Steps of the golden ratio keep any number of hues apart.
        colour = 255 * np.array(colorsys.hsv_to_rgb((0.14 + 0.618 * index) % 1, 0.9, 1))
        patch, pixels = picture[box], inside.view(np.uint8)
        # The dark rim keeps the outline visible on ground of its own colour.
        cv2.copyTo(patch >> 2, cv2.dilate(pixels, CROSS), patch)
        fill = FILL * (1 - areas[index] / (masks.height * masks.width))  # or a table tints it all
        tints = ((1 - fill) * LEVELS + fill * colour).astype(np.uint8)
        cv2.copyTo(cv2.LUT(image[box], tints), pixels, patch)
        patch[pixels > cv2.erode(pixels, CROSS, iterations=thickness, borderValue=0)] = colour
    return picture
