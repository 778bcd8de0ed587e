"""Masks as dense arrays of their own boxes, for work that needs pixels."""

from collections.abc import Iterator

import numpy as np

from sampfx.ops.masks import bitmasks
from sampfx.structures.masks import CompactMasks

Window = tuple[slice, slice]


def patches(masks: CompactMasks, margin: int = 0) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield each mask's rows and columns in the image, and its bool pixels there.

    The window is the tight box with a margin, cut to the image. An empty mask has one at the
    image's corner, of at least a pixel.
    """
    boxes = masks.boxes.astype(np.int64)
    for n, (left, top, right, bottom) in enumerate(boxes.tolist()):
        left, top = max(left - margin, 0), max(top - margin, 0)
        right = min(max(right + margin, 1), masks.width)
        bottom = min(max(bottom + margin, 1), masks.height)
        pixels = np.zeros((bottom - top, right - left), bool)
        bitmasks.unpack_one(masks.packed, boxes, n, pixels, left, top)
        yield (slice(top, bottom), slice(left, right)), pixels


def outline_lengths(masks: CompactMasks) -> np.ndarray:
    """Return the (N,) number of pixel sides between each mask and what is not in it."""
    return bitmasks.outline_lengths(masks.packed)
