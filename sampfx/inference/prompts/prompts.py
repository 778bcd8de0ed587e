"""Boxes and clicks, and the masks that obey them.

Shapes: N prompts of K clicks. Boxes are xyxy, and a click is the x and y of a pixel's centre.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sampfx.inference.prompts.queries import OFF, ON
from sampfx.structures.frame import Size
from sampfx.structures.masks import CompactMasks

# The label of a place that holds no click.
UNUSED = -1


@dataclass(frozen=True)
class Prompts:
    """Each has a box, or a click that is `ON` its object, or both.

    Attributes:
        boxes: (N, 4), or None.
        clicks: (N, K, 2), with (N, K) labels. K may be 0.
    """

    boxes: np.ndarray | None
    clicks: np.ndarray
    labels: np.ndarray

    @classmethod
    def of_boxes(cls, boxes: np.ndarray) -> "Prompts":
        return cls(boxes, np.zeros((len(boxes), 0, 2)), np.zeros((len(boxes), 0), np.int64))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray) -> "Prompts":
        boxes = None if self.boxes is None else self.boxes[index]
        return Prompts(boxes, self.clicks[index], self.labels[index])

    @property
    def extents(self) -> np.ndarray:
        """(N, 4) the boxes that hold each prompt's box and the pixels of its positive clicks."""
        on = (self.labels == ON)[..., None]
        low = np.min(self.clicks - 0.5, 1, initial=np.inf, where=on)
        high = np.max(self.clicks + 0.5, 1, initial=-np.inf, where=on)
        own = np.hstack([low, high])
        return own if self.boxes is None else joined(own, self.boxes)

    def moved(self, shift: np.ndarray, size: Size) -> "Prompts":
        """In a view of this size, whose (4,) offset is `shift`. Clicks outside it are left out."""
        boxes = None if self.boxes is None else cut_to(self.boxes - shift, size)
        clicks = self.clicks - shift[:2]
        inside = ((clicks > 0) & (clicks < size[::-1])).all(2)
        return Prompts(boxes, clicks, np.where(inside, self.labels, UNUSED))

    def own_clicks(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The integer x and y of one prompt's clicks, and whether each is positive."""
        used = self.labels[n] != UNUSED
        return self.clicks[n, used].astype(int), self.labels[n, used] != OFF

    def mistakes(self, n: int, masks: CompactMasks) -> np.ndarray:
        """How many of one prompt's clicks each of some masks has on the wrong side."""
        wrong = np.zeros(len(masks), np.int64)
        for pixel, is_on in zip(*self.own_clicks(n), strict=True):
            wrong += masks.crop((*pixel, *pixel + 1)).areas != is_on
        return wrong


def cut_to(boxes: np.ndarray, size: Size) -> np.ndarray:
    return boxes.clip(0, size[::-1] * 2)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (N, 4) boxes around each pair."""
    return np.hstack([np.minimum(first, second)[:, :2], np.maximum(first, second)[:, 2:]])


def obeying(masks: CompactMasks, prompts: Prompts, rgb: np.ndarray) -> CompactMasks:
    """Make each prompt's mask stay in its box, hold its positive clicks, and hold no negative one.

    A mask that has nothing of its own left fills the prompt's extent.
    """
    parts, extents = [masks[:0]], prompts.extents
    outer = np.hstack([np.floor(extents[:, :2]), np.ceil(extents[:, 2:])]).astype(int)
    for n, box in enumerate(outer):
        mask = masks[n : n + 1]
        if prompts.boxes is not None or not mask.areas[0]:
            own = mask.crop(box)
            if not own.areas[0]:
                own = CompactMasks.from_dense(np.ones((1, own.height, own.width), bool))
            mask = own.crop((0, 0, masks.width, masks.height) - np.tile(box[:2], 2))
        if prompts.mistakes(n, mask)[0]:
            pixels, (clicks, are_on) = mask.to_dense()[0], prompts.own_clicks(n)
            allowed = np.s_[:, :] if prompts.boxes is None else _slices(box)
            for (x, y), is_on in zip(clicks, are_on, strict=True):
                if pixels[y, x] != is_on:
                    changed = np.zeros_like(pixels)
                    window, region = _region(pixels == is_on, x, y, clicks[are_on != is_on], rgb)
                    changed[window] = region
                    pixels[allowed] ^= changed[allowed]
            mask = CompactMasks.from_dense(pixels[None])
        parts.append(mask)
    return CompactMasks.cat(parts)


def _region(
    right: np.ndarray, x: int, y: int, opposed: np.ndarray, rgb: np.ndarray
) -> tuple[tuple[slice, slice], np.ndarray]:
    """A window around a click that the network has ignored, and the pixels that change sides.

    A watershed on the colours grows the click and the pixels that are on its side already (`right`)
    against the opposed clicks, and against all that is twice as far away as the nearest such pixel.
    """
    gap = cv2.distanceTransform((~right).view(np.uint8), cv2.DIST_L2, 3)[y, x]
    reach = 2 * int(min(np.ceil(gap), max(right.shape) / 4 + 1))
    window = _slices(np.maximum([x - reach, y - reach, x + reach + 1, y + reach + 1], 0))
    right, (top, left) = right[window], (part.start for part in window)
    rows, columns = np.indices(right.shape)
    seeds = np.where(np.hypot(left + columns - x, top + rows - y) >= reach, 1, 2 * right)
    for column, row in opposed - (left, top):
        seeds[(rows == row) & (columns == column)] = 1
    seeds[y - top, x - left] = 2
    # OpenCV overwrites the outermost pixels.
    colours = np.pad(rgb[window], ((1, 1), (1, 1), (0, 0)), "edge")
    basins = cv2.watershed(colours, np.pad(seeds, 1).astype(np.int32))[1:-1, 1:-1]
    parts = cv2.connectedComponents(((basins != 1) & ~right).view(np.uint8))[1]
    return window, parts == parts[y - top, x - left]


def _slices(box: np.ndarray) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])
