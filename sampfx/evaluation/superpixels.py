"""The quality of superpixels: BR, UE, OE, OSQ and AIoU.

`labels` is an (H, W) integer map of superpixels. `truth` is an (H, W) integer map of regions,
(A, H, W) maps by A annotators, or a `GroundTruth`. Each measure is that of the annotator for whom
it is worst. Pixels whose true label is negative are unknown and count nowhere.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sampfx.errors import InputError
from sampfx.ops.superpixels.cover import best_covers
from sampfx.ops.superpixels.label_overlap import RegionOverlaps, Regions, boundaries, overlaps
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches


@dataclass(frozen=True)
class Quality:
    """The measures of one label map, or their means. A measure with nothing to judge is NaN.

    Attributes:
        br: Boundary recall: the share of true boundary pixels that have a superpixel boundary
            within a square of radius round(0.0025 * diagonal).
        ue: Neubert and Protzel's undersegmentation error: for each region, the smaller side of
            each superpixel that it cuts.
        oe: The share of pixels outside the superpixel that covers most of their region.
        aiou: The mean, over objects, of the highest IoU that any union of superpixels reaches.
        objects: How many objects or regions that is the mean of.
    """

    count: float
    br: float
    ue: float
    oe: float
    aiou: float
    objects: int

    @property
    def osq(self) -> float:
        """Overall segmentation quality, the mean of BR and 1 - UE."""
        return (self.br + 1 - self.ue) / 2

    def to_dict(self) -> dict[str, float]:
        """The measures under the names that tables show."""
        values = (self.count, self.br, self.ue, self.oe, self.osq, self.aiou)
        return dict(zip(("count", "BR", "UE", "OE", "OSQ", "AIoU"), values, strict=True))


class GroundTruth:
    """The annotations of one image, prepared once for measuring many label maps.

    Args:
        segmentations: (H, W) integer map, or one for each annotator.
        objects: Masks for the AIoU, compact or each (H, W). They may overlap. By default each
            region is an object.
    """

    def __init__(
        self,
        segmentations: np.ndarray | Iterable[np.ndarray],
        objects: CompactMasks | Iterable[np.ndarray] | None = None,
    ) -> None:
        if isinstance(segmentations, np.ndarray) and segmentations.ndim < 3:
            segmentations = [segmentations]
        self.shape: tuple[int, ...] = ()
        self.regions: list[Regions] = []
        self.boundaries: list[np.ndarray] = []
        for segmentation in map(self._checked, segmentations):
            self.regions.append(Regions.from_labels(segmentation))
            self.boundaries.append(np.flatnonzero(boundaries(segmentation)))
        if not self.regions:
            raise InputError("the ground truth has no segmentation")
        self.objects = None if objects is None else Regions.cat([*self._each_region(objects)])

    def _each_region(self, objects: CompactMasks | Iterable[np.ndarray]) -> Iterator[Regions]:
        if not isinstance(objects, CompactMasks):
            for mask in map(self._checked, objects):
                yield Regions.from_patch(mask > 0, 0, mask.shape[1])
        elif len(objects):
            self._check_size((objects.height, objects.width))
            for (rows, columns), pixels in patches(objects):
                corner = rows.start * objects.width + columns.start
                yield Regions.from_patch(pixels, corner, objects.width)

    def _checked(self, labels: np.ndarray) -> np.ndarray:
        labels = _as_labels(labels, "ground truth")
        self._check_size(labels.shape)
        return labels

    def _check_size(self, shape: tuple[int, ...]) -> None:
        self.shape = self.shape or shape
        if shape != self.shape:
            raise InputError(f"ground truth of two sizes: {self.shape} and {shape}")


Truth = np.ndarray | Sequence[np.ndarray] | GroundTruth


def measure(labels: np.ndarray, truth: Truth) -> Quality:
    """All measures of one label map."""
    truth = truth if isinstance(truth, GroundTruth) else GroundTruth(truth)
    labels = _as_labels(labels, "superpixels")
    if labels.shape != truth.shape:
        raise InputError(f"the superpixels are {labels.shape}, the ground truth {truth.shape}")
    if labels.min() < 0 or labels.max() >= labels.size:
        labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    labels = labels.astype(np.int32, copy=False)
    areas = np.bincount(labels.ravel())

    side = 2 * math.floor(0.0025 * math.hypot(*labels.shape) + 0.5) + 1
    near = cv2.dilate(boundaries(labels).view(np.uint8), np.ones((side, side), np.uint8)).ravel()
    recalls = [float(near[pixels].mean()) for pixels in truth.boundaries if len(pixels)]

    under, over, achievable = [], [], []
    for regions in truth.regions:
        if not len(regions.areas):
            continue
        pairs = overlaps(regions, labels)
        total = regions.areas.sum()
        known = np.bincount(pairs.superpixels, pairs.inside)[pairs.superpixels]
        under.append(float(np.minimum(pairs.inside, known - pairs.inside).sum() / total))
        over.append(float(1 - np.maximum.reduceat(pairs.inside, pairs.offsets[:-1]).sum() / total))
        if truth.objects is None:
            achievable.append(_mean_best_iou(pairs, known, regions.areas))
    if truth.objects is not None and len(truth.objects.areas):
        pairs = overlaps(truth.objects, labels)
        achievable.append(_mean_best_iou(pairs, areas[pairs.superpixels], truth.objects.areas))

    return Quality(
        int(np.count_nonzero(areas)),
        min(recalls, default=math.nan),
        max(under, default=math.nan),
        max(over, default=math.nan),
        *min(achievable, default=(math.nan, 0)),
    )


def average(qualities: Sequence[Quality]) -> Quality:
    """The means over images; for the AIoU, over their objects. NaNs are left out."""

    def mean(values: list[float], weights: Sequence[int]) -> float:
        pairs = [(v, w) for v, w in zip(values, weights, strict=True) if not math.isnan(v)]
        return sum(v * w for v, w in pairs) / sum(w for _, w in pairs) if pairs else math.nan

    once, objects = [1] * len(qualities), [quality.objects for quality in qualities]
    return Quality(
        count=mean([quality.count for quality in qualities], once),
        br=mean([quality.br for quality in qualities], once),
        ue=mean([quality.ue for quality in qualities], once),
        oe=mean([quality.oe for quality in qualities], once),
        aiou=mean([quality.aiou for quality in qualities], objects),
        objects=sum(objects),
    )


def _mean_best_iou(
    pairs: RegionOverlaps, areas: np.ndarray, object_areas: np.ndarray
) -> tuple[float, int]:
    chosen = best_covers(pairs.inside, areas, pairs.offsets, object_areas)
    shared = np.add.reduceat(chosen * pairs.inside, pairs.offsets[:-1])
    spilled = np.add.reduceat(chosen * (areas - pairs.inside), pairs.offsets[:-1])
    return float(np.mean(shared / (object_areas + spilled))), len(object_areas)


def _as_labels(labels: np.ndarray, name: str) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 2 or not labels.size or labels.dtype.kind not in "biu":
        raise InputError(f"{name} must be an (H, W) integer map, got {labels.dtype} {labels.shape}")
    return labels.astype(np.int8) if labels.dtype == bool else labels
