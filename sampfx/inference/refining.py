"""Where a refiner looks at each mask, and how much of its change is taken.

Shapes: N masks; boxes are xyxy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from sampfx.errors import InputError
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths

# From an image and its masks to the new masks, and the (N,) IoU that each should gain.
Redraw = Callable[[np.ndarray, CompactMasks], tuple[CompactMasks, np.ndarray]]

MIN_SIDE = 6  # pixels. A smaller mask has no outline to speak of.
ZOOM_BELOW = 1 / 20  # of the image's longer side
CELLS = 8  # along each side of a sheet, on which such masks share a pass
CONTEXT = 1.7  # a cell's side over that of its mask
MAX_ENLARGING = 2


@dataclass(frozen=True)
class Guards:
    """The conditions under which a refined mask replaces the given one.

    Attributes:
        min_gain: The refiner must expect at least this gain in IoU.
        detail_weight: A smoother outline may have lost real detail. The share by which the outline
            gets shorter is multiplied by this, and added to `min_gain`.
        min_overlap: The IoU of the new mask with the given one must be higher than this.
        max_change: The new mask is moved back towards the given one until their IoU is at least 1
            minus this. That limits the damage if the given mask was already exact.
    """

    min_gain: float = 0.02
    detail_weight: float = 2.0
    min_overlap: float = 0.3
    max_change: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.max_change <= 1:
            raise InputError(f"max_change must lie between 0 and 1; got {self.max_change}")

    def passing(self, given: CompactMasks, new: CompactMasks, gains: np.ndarray) -> np.ndarray:
        """The positions of the new masks that are taken."""
        index = np.flatnonzero(gains >= self.min_gain)  # first, since outlines cost pixels
        index = index[new.paired_iou(given, index, index) > self.min_overlap]
        detail = outline_lengths(new[index]) / np.maximum(outline_lengths(given[index]), 1)
        return index[gains[index] >= self.min_gain + self.detail_weight * np.maximum(1 - detail, 0)]


def refine_masks(
    image: np.ndarray, masks: CompactMasks, redraw: Redraw, input_size: int, guards: Guards
) -> CompactMasks:
    """Refine the masks of an (H, W, 3) image. They keep their order, and none is emptied.

    The masks may show the same view at another size. `redraw` sees an image at `input_size`.
    """
    height, width = image.shape[:2]
    seen = masks.resize(height, width)
    extents = (seen.boxes[:, 2:] - seen.boxes[:, :2]).max(1)
    longer, usable = max(height, width), extents >= MIN_SIDE
    tiny = (extents < ZOOM_BELOW * longer) & (longer >= 1.5 * input_size)
    large, small = np.flatnonzero(usable & ~tiny), np.flatnonzero(usable & tiny)
    passes = [(large, redraw)] if len(large) else []
    for start in range(0, len(small), CELLS**2):
        passes.append((small[start : start + CELLS**2], partial(_on_sheet, redraw, input_size)))
    result = [masks[n : n + 1] for n in range(len(masks))]
    for members, look in passes:
        given = seen[members]
        new, gains = look(image, given)
        taken = guards.passing(given, new, gains)
        new = new[taken].resize(masks.height, masks.width)
        for k in np.flatnonzero(new.areas):
            n = members[taken[k]]
            result[n] = drawn_back(result[n], new[k : k + 1], 1 - guards.max_change)
    return CompactMasks.cat([masks[:0], *result])


def _on_sheet(
    redraw: Redraw, input_size: int, image: np.ndarray, masks: CompactMasks
) -> tuple[CompactMasks, np.ndarray]:
    """Redraw up to `CELLS**2` masks in one pass, on a contact sheet of their surroundings.

    Tiles would cost a pass for every part of the photograph that holds a mask.
    """
    cell, size, boxes = input_size // CELLS, np.array(image.shape[1::-1]), masks.boxes
    extents = (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True)
    sides = np.minimum(np.ceil(np.maximum(CONTEXT * extents, cell / MAX_ENLARGING)), size)
    corners = np.clip((boxes[:, :2] + boxes[:, 2:] - sides) // 2, 0, size - sides)
    crops = np.hstack([corners, corners + sides]).astype(np.int64)
    pictures = []
    for left, top, right, bottom in crops:
        method = cv2.INTER_AREA if right - left > cell else cv2.INTER_LINEAR
        pictures.append(cv2.resize(image[top:bottom, left:right], (cell, cell), None, 0, 0, method))
    # Spare cells repeat the others: blank ones would leave all superpixels to the few.
    rows = np.resize(pictures, (CELLS, CELLS, cell, cell, 3))
    sheet = rows.swapaxes(1, 2).reshape(CELLS * cell, CELLS * cell, 3)
    places = np.stack(np.divmod(np.arange(len(masks)), CELLS)[::-1], 1)
    cells = cell * np.hstack([places, places + 1])
    new, gains = redraw(sheet, _moved(masks, crops, cells, sheet))
    return _moved(new, cells, crops, image), gains


def _moved(
    masks: CompactMasks, sources: np.ndarray, targets: np.ndarray, image: np.ndarray
) -> CompactMasks:
    """Stretch each mask's source box over its target box in another image."""
    moved, (height, width) = [], image.shape[:2]
    for n, (source, (left, top, right, bottom)) in enumerate(zip(sources, targets, strict=True)):
        part = masks[n : n + 1].crop(source).resize(bottom - top, right - left)
        moved.append(part.crop((-left, -top, width - left, height - top)))
    return CompactMasks.cat(moved)


def drawn_back(given: CompactMasks, new: CompactMasks, min_iou: float) -> CompactMasks:
    """Move one mask's outline towards the new one's, as far as it keeps `min_iou` with itself."""
    if given.iou(new)[0, 0] >= min_iou:
        return new
    both = CompactMasks.cat([given, new])
    left, top = both.boxes[:, :2].min(0).astype(int) - 1
    right, bottom = both.boxes[:, 2:].max(0).astype(int) + 1
    pixels, goal = both.crop((left, top, right, bottom)).to_dense()
    changes = np.flatnonzero(pixels != goal)
    start, end = (_outline_distances(item).flat[changes] for item in (pixels, goal))
    # In the order in which an outline that moves evenly from one to the other passes them.
    changes = changes[np.argsort(start / (start + end), kind="stable")]
    added, area = goal.flat[changes], given.areas[0]
    ious = (area - np.cumsum(~added)) / (area + np.cumsum(added))
    pixels.flat[changes[ious >= min_iou]] ^= True
    moved = CompactMasks.from_dense(pixels[None])
    return moved.crop((-left, -top, given.width - left, given.height - top))


def _outline_distances(pixels: np.ndarray) -> np.ndarray:
    inside, outside = (item.view(np.uint8) for item in (pixels, ~pixels))
    return np.add(*(cv2.distanceTransform(item, cv2.DIST_L2, 3) for item in (inside, outside)))
