"""What remains of an image's proposals once they are compared with its objects.

It holds no masks and fixes no budget or size range, so every measure can be taken from it later.

Shapes: N proposals, G objects, K pairs of the two.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations, Id
from sampfx.io.results import ImageResults, Record
from sampfx.io.results.paired import pair_results
from sampfx.ops.boxes import box_iou
from sampfx.ops.masks.mask_overlap import overlapping_boxes
from sampfx.ops.matching import match_greedily
from sampfx.ops.threads import Result, map_ahead, thread_count
from sampfx.structures.masks import CompactMasks

# Computed as pycocotools does, because an IoU of exactly 0.6 or 0.9 is common.
IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MIN_IOU = 0.5

Kind = Literal["mask", "box"]


@dataclass(frozen=True, slots=True)
class Overlaps:
    """The pairs that reach `MIN_IOU`, or that give an object its best IoU up to their rank.

    They are sorted by rank, then as COCO prefers them: higher IoU first, then the later object.

    Attributes:
        ranks: (K,) int32 place of the proposal by falling score, from 0. Ties keep their order.
        objects: (K,) int32 position of the object in the image's list.
        ious: (K,) float64.
        object_count: G.
    """

    ranks: np.ndarray
    objects: np.ndarray
    ious: np.ndarray
    object_count: int

    @classmethod
    def from_pairs(
        cls, ranks: np.ndarray, objects: np.ndarray, ious: np.ndarray, object_count: int
    ) -> "Overlaps":
        """Reduce (K,) distinct pairs in any order. Those that are not given have an IoU of 0."""
        by_object = np.lexsort((ranks, objects))
        # Whole numbers that order the pairs by object and then by IoU: one running maximum then
        # finds each object's records.
        levels = np.unique(ious, return_inverse=True)[1]
        keys = (objects.astype(np.int64) * len(ious) + levels)[by_object]
        is_record = np.diff(np.maximum.accumulate(keys), prepend=-1) > 0
        kept = by_object[(is_record & (ious[by_object] > 0)) | (ious[by_object] >= MIN_IOU)]
        kept = kept[np.lexsort((-objects[kept], -ious[kept], ranks[kept]))]
        return cls(
            ranks[kept].astype(np.int32), objects[kept].astype(np.int32), ious[kept], object_count
        )

    def match(self, counted: ArrayLike, thresholds: ArrayLike = IOU_THRESHOLDS) -> np.ndarray:
        """Match one to one, as COCO does, within each of the (S, G) bool subsets of objects.

        COCO gives a proposal to a crowd, or to an object outside the size range, only if no other
        object wants it. So leaving those out changes no match that counts for recall.

        Returns:
            (S, T, G) rank of the proposal that finds each object at each of the T thresholds,
            or `UNMATCHED`. An object is recalled within a budget if its rank is below it.
        """
        subsets, levels = (
            np.require(counted, bool, ["C", "W"]),
            np.require(thresholds, float, ["C", "W"]),
        )
        if subsets.shape[1:] != (self.object_count,):
            raise InputError(f"expected subsets of {self.object_count} objects: {subsets.shape}")
        if levels.ndim != 1 or not (levels >= MIN_IOU).all():
            raise InputError(f"matching needs a list of IoU thresholds from {MIN_IOU}")
        return match_greedily(self.ranks, self.objects, self.ious, subsets, levels)

    def without(self, ranks: np.ndarray) -> "Overlaps":
        """Drop the proposals of these rising ranks, and move the later ones up. For `match`."""
        kept = ~np.isin(self.ranks, ranks)
        moved = (self.ranks - np.searchsorted(ranks, self.ranks)).astype(np.int32)
        return Overlaps(moved[kept], self.objects[kept], self.ious[kept], self.object_count)

    def best(self, budget: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each object's highest IoU within a budget, and the first rank that has it.

        Objects may share a proposal. One that no proposal touches has IoU 0 and rank -1.
        """
        ious, ranks = np.zeros(self.object_count), np.full(self.object_count, -1)
        pairs = np.argsort(-self.ious[: np.searchsorted(self.ranks, budget)], kind="stable")
        objects, first = np.unique(self.objects[pairs], return_index=True)
        ious[objects], ranks[objects] = self.ious[pairs[first]], self.ranks[pairs[first]]
        return ious, ranks


@dataclass(frozen=True, slots=True)
class ImageProposals:
    """An annotated image and its N proposals, in any order.

    This is the one record of an image's stored masks: scoring, exports and `refine` all take it.

    Attributes:
        scores: (N,).
        masks: At the image's size, or None for proposals that are only boxes.
        boxes: (N, 4) xyxy.
        records: Those of a result file. No measure uses them.
    """

    image: AnnotatedImage
    scores: np.ndarray
    masks: CompactMasks | None
    boxes: np.ndarray
    records: Sequence[Record] = ()

    def __getitem__(self, chosen: np.ndarray) -> "ImageProposals":
        """The proposals at these positions, with their records."""
        masks = None if self.masks is None else self.masks[chosen]
        records = [self.records[n] for n in chosen] if self.records else ()
        return ImageProposals(self.image, self.scores[chosen], masks, self.boxes[chosen], records)

    @property
    def order(self) -> np.ndarray:
        """(N,) the position of the proposal of each rank."""
        return np.argsort(-self.scores, kind="stable")

    def shapes(self, chosen: np.ndarray, kind: Kind) -> CompactMasks:
        """The masks at these positions, or their filled boxes."""
        if kind == "mask" and self.masks is not None:
            return self.masks[chosen]
        size = self.image.height or 1, self.image.width or 1
        return CompactMasks.paste(np.ones((len(chosen), 1, 1)), self.boxes[chosen], *size)

    def match(self, use_masks: bool = True) -> "ImageMatches":
        """Compare the proposals with the objects: by boxes, and by masks if there are any."""
        return match_image(self.image, self.scores, self.masks if use_masks else None, self.boxes)


@dataclass(frozen=True, slots=True)
class ImageMatches:
    """One image. Objects are in the order of its annotations, crowds among them.

    Attributes:
        pixels: The image's area, for size ranges relative to it.
        areas: (G,) the objects' areas as annotated.
        crowds: (G,) bool. A crowd has no overlaps.
        categories: (G,) the objects' category ids.
        overlaps: By "box", and by "mask" unless the proposals have none.
    """

    image_id: Id
    pixels: int
    areas: np.ndarray
    crowds: np.ndarray
    categories: list[Id | None]
    overlaps: dict[Kind, Overlaps]

    @property
    def kind(self) -> Kind:
        """The finer of the two comparisons that was made."""
        return "mask" if "mask" in self.overlaps else "box"


def match_image(
    image: AnnotatedImage,
    scores: ArrayLike,
    masks: CompactMasks | None,
    boxes: ArrayLike | None = None,
) -> ImageMatches:
    """Compare N proposals, in any order, with an image's objects.

    Args:
        masks: At the image's size, or None for proposals that are only boxes.
        boxes: (N, 4) xyxy. By default those of the masks.
    """
    values, crowds = np.asarray(scores, np.float64), image.crowds
    corners = np.asarray(masks.boxes if boxes is None and masks is not None else boxes, np.float64)
    if corners.shape != (len(values), 4) or (masks is not None and len(masks) != len(values)):
        raise InputError(f"image {image.id!r}: each of {len(values)} scores needs one proposal")
    if not (np.isfinite(values).all() and np.isfinite(corners).all()):
        raise InputError(f"image {image.id!r}: a proposal's score or box is not finite")
    if (
        masks is not None
        and image.height
        and (masks.height, masks.width) != (image.height, image.width)
    ):
        raise InputError(f"image {image.id!r} has the size {image.width}x{image.height}: {masks}")
    ranks = np.argsort(np.argsort(-values, kind="stable"))

    def compare(ours: np.ndarray, theirs: np.ndarray, iou: Callable[..., np.ndarray]) -> Overlaps:
        """Only pairs whose boxes overlap are measured, so that memory grows with those."""
        i, j = overlapping_boxes(ours[counted], theirs)
        return Overlaps.from_pairs(ranks[j], counted[i], iou(counted[i], j), len(crowds))

    counted, boxed = np.flatnonzero(~crowds), image.boxes
    overlaps: dict[Kind, Overlaps] = {}
    if masks is not None:
        objects = image.of_size(masks.height, masks.width).masks()
        overlaps["mask"] = compare(objects.boxes, masks.boxes, partial(objects.paired_iou, masks))
    overlaps["box"] = compare(boxed, corners, lambda i, j: box_iou(boxed[i], corners[j]))
    pixels, categories = (
        image.height * image.width or 1,
        [item.category_id for item in image.objects],
    )
    return ImageMatches(image.id, pixels, image.areas, crowds, categories, overlaps)


def match_results(
    results: Iterable[ImageResults], annotations: Annotations, use_masks: bool = True
) -> list[ImageMatches]:
    """Match a stream of results. Every annotated image is returned, in the annotations' order.

    Args:
        use_masks: False compares only boxes, as is also done if no result has a mask.
    """
    return map_results(lambda found: found.match(use_masks), results, annotations, use_masks)


def map_results(
    function: Callable[[ImageProposals], Result],
    results: Iterable[ImageResults],
    annotations: Annotations,
    use_masks: bool = True,
) -> list[Result]:
    """Apply a function to every annotated image with its proposals, which may be none.

    Args:
        function: It may run on two threads, and sees the images in the order of the results.
        use_masks: Refuse results that have masks in some images and not in others.

    Returns:
        Its values, in the annotations' order.
    """
    has_masks: dict[Id, bool] = {}

    def apply(pair: tuple[AnnotatedImage, ImageResults]) -> tuple[Id, Result]:
        image, result = pair
        has_masks[image.id] = result.has_masks
        masks = result.masks(image.height, image.width) if has_masks[image.id] else None
        boxes, records = result.boxes(masks), result.records
        return image.id, function(ImageProposals(image, result.scores, masks, boxes, records))

    # One image's kernels run while the next is in Python. About half of matching holds the GIL,
    # so more than two threads would only take memory.
    threads = 2 if thread_count() > 1 else 0
    values = dict(map_ahead(apply, pair_results(results, annotations), threads))
    boxes_only = [key for key, value in has_masks.items() if not value]
    if use_masks and 0 < len(boxes_only) < len(has_masks):
        raise InputError(f"the results of image {boxes_only[0]!r} have no masks, but others have")
    for image in annotations.images:
        if image.id not in values:
            none = None if boxes_only else CompactMasks.empty(image.height or 1, image.width or 1)
            values[image.id] = function(ImageProposals(image, np.zeros(0), none, np.zeros((0, 4))))
    return [values[image.id] for image in annotations.images]
