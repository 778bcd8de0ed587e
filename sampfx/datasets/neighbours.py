"""An augmentation that makes objects touch, which few do in everyday photographs."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from sampfx.datasets.lazy_masks import LazyMasks, as_compact, grades_of
from sampfx.ops.boxes import centres, sides
from sampfx.structures.masks import CompactMasks

# A mask with this share inside a copied object is a part of it, and is copied too.
INSIDE = 0.8
# An object of which less than this share stays visible is left out.
VISIBLE = 0.2


@TRANSFORMS.register_module()
class PasteNeighbours(BaseTransform):
    """Pastes copies of an image's objects so that they overlap its objects, in front or behind.

    A model then learns to keep touching objects apart, even if they look alike. Only objects of a
    named class are copied, each with its parts. Use it after `LoadObjects`.

    mmdet's `CopyPaste` pastes objects of another image where they were, so they seldom touch.

    Args:
        counts: The number of copies is drawn from this list.
        min_side: It copies the objects whose area is at least the square of this.
        max_share: It copies no object that covers more of the image.
        zooms: The least and the greatest size of a copy, relative to the original.
    """

    def __init__(
        self,
        counts: tuple[int, ...] = (0, 0, 1, 1, 2, 3),
        min_side: float = 64,
        max_share: float = 0.4,
        zooms: tuple[float, float] = (0.65, 1.25),
    ) -> None:
        self.counts, self.min_side, self.max_share, self.zooms = counts, min_side, max_share, zooms

    def transform(self, results: dict) -> dict:
        image, masks = results["img"].copy(), as_compact(results["gt_masks"])
        grades, originals = grades_of(results["gt_masks"]), masks
        fits = (masks.areas >= self.min_side**2) & (
            masks.areas <= self.max_share * masks.height * masks.width
        )
        usable = np.flatnonzero(fits & (grades["named"] > 0.5) & ~results["gt_ignore_flags"])
        if not len(usable):
            return results
        chances = masks.areas[usable] ** 0.5
        # For each mask, the original that it stems from, and its area before anything hid it.
        sources, areas = np.arange(len(masks)), masks.areas
        for _ in range(np.random.choice(self.counts)):
            copied, host = np.random.choice(usable, 2, p=chances / chances.sum())
            shared = originals.intersections(originals[[copied]])[:, 0]
            parts = np.setdiff1d(np.flatnonzero(shared > INSIDE * originals.areas), copied)
            group = np.append(copied, parts)
            pixels, copies = self._moved(results["img"], originals[group], originals.boxes[host])
            sources, areas = np.append(sources, group), np.append(areas, copies.areas)
            if np.random.random() < 0.5:
                copies = _without(copies, masks[[host]])
            cover = copies[:1].to_dense()[0]
            alpha = cv2.GaussianBlur(cover.astype(np.float32), (0, 0), np.random.uniform(0.5, 1.5))
            image = cv2.blendLinear(pixels, image, alpha, 1 - alpha)
            masks = CompactMasks.cat([_without(masks, copies[:1]), copies])
        kept = np.flatnonzero(masks.areas > VISIBLE * areas)
        results["img"], results["gt_masks"] = image, LazyMasks(masks[kept], grades[sources[kept]])
        results["gt_bboxes"] = HorizontalBoxes(masks.boxes[kept])
        for name in ("gt_bboxes_labels", "gt_ignore_flags"):
            results[name] = results[name][sources[kept]]
        return results

    def _moved(
        self, image: np.ndarray, masks: CompactMasks, host: np.ndarray
    ) -> tuple[np.ndarray, CompactMasks]:
        """An image and its masks, scaled and shifted until the first overlaps an xyxy box."""
        if np.random.random() < 0.7:
            image, masks = cv2.flip(image, 1), masks.flip()
        size, zoom = np.array(image.shape[1::-1]), np.exp(np.random.uniform(*np.log(self.zooms)))
        width, height = np.round(zoom * size).astype(int).tolist()
        image, masks = cv2.resize(image, (width, height)), masks.resize(height, width)
        box = masks.boxes[0]
        # Neighbours mostly stand side by side.
        offsets = np.random.choice([-1, 1], 2) * np.random.uniform([0.15, 0], [0.45, 0.25])
        place = (centres(host) + offsets * (sides(host) + sides(box))).clip(0.1 * size, 0.9 * size)
        shift = np.round(place - centres(box))
        matrix = np.column_stack([np.eye(2), shift])
        image = cv2.warpAffine(image, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        image = cv2.convertScaleAbs(image, alpha=np.random.uniform(0.85, 1.15))
        return image, masks.crop((*-shift, *(size - shift)))


def _without(masks: CompactMasks, cover: CompactMasks) -> CompactMasks:
    """The masks less the pixels of one other."""
    touched = np.flatnonzero(masks.intersections(cover))
    if not len(touched):
        return masks
    rest = CompactMasks.from_dense(masks[touched].to_dense() & ~cover.to_dense())
    order = np.arange(len(masks))
    order[touched] = len(masks) + np.arange(len(touched))
    return CompactMasks.cat([masks, rest])[order]
