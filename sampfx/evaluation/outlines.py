"""How well each object's best proposal follows its outline: BR, UE, AVGIoU, AIoU, effectiveness.

Shapes: G objects in an image of H x W; S subsets of them.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.figures import Tally
from sampfx.evaluation.matches import MIN_IOU, ImageMatches, ImageProposals
from sampfx.evaluation.superpixels import measure
from sampfx.ops.superpixels.cover import best_cover
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

# (G,) bool by the name of a size range. All objects together have the name "".
Subsets = Mapping[str, np.ndarray]


@dataclass(frozen=True, slots=True)
class BestProposals:
    """The proposal of highest IoU for each object. Objects may share one.

    Attributes:
        ious: (G,), 0 for a crowd.
        masks: One for each object that is `found`, in the objects' order.
    """

    ious: np.ndarray
    masks: CompactMasks

    @classmethod
    def choose(
        cls, proposals: ImageProposals, matches: ImageMatches, budget: int
    ) -> "BestProposals":
        """Look among the first `budget`. Where only boxes were matched, the masks are boxes."""
        ious, ranks = matches.overlaps[matches.kind].best(budget)
        return cls(ious, proposals.shapes(proposals.order[ranks[ious >= MIN_IOU]], matches.kind))

    @property
    def found(self) -> np.ndarray:
        """(G,) bool: the IoU reaches 0.5."""
        return self.ious >= MIN_IOU


def join_masks(masks: CompactMasks) -> np.ndarray:
    """Return an (H, W) int32 map in which pixels share a label if the same masks cover them."""
    labels, count = np.zeros((masks.height, masks.width), np.int32), 1
    for window, inside in patches(masks):
        covered = labels[window][inside]
        present = np.bincount(covered) > 0
        labels[window][inside] = (count - 1 + np.cumsum(present, dtype=np.int32))[covered]
        count += int(present.sum())
    return labels


def joined_quality(objects: CompactMasks, proposals: CompactMasks) -> tuple[float, float]:
    """Return BR and UE of the joined proposals against the joined objects, as for superpixels.

    BR is NaN if the objects have no outline, as when one fills the image.
    """
    quality = measure(join_masks(proposals), join_masks(objects))
    return quality.br, quality.ue


def outline_tally(objects: CompactMasks, best: BestProposals, subsets: Subsets) -> Tally:
    """BR and UE of the found objects, a mean over images; AVGIoU of all, a mean over objects."""
    tally: dict[str, tuple[float, float]] = {}
    measured: dict[bytes, tuple[float, float]] = {}  # one range often holds all that were found
    for size, subset in subsets.items():
        found, quality = subset & best.found, (math.nan, math.nan)
        if found.any():
            if (key := found.tobytes()) not in measured:
                measured[key] = joined_quality(objects[found], best.masks[subset[best.found]])
            quality = measured[key]
        for name, value in zip(("BR", "UE"), quality, strict=True):
            tally[sized(name, size)] = (0, 0) if math.isnan(value) else (value, 1)
        tally[sized("AVGIoU", size)] = best.ious[subset].sum(), subset.sum()
    return tally


def achievable_ious(objects: CompactMasks, label_maps: Iterable[np.ndarray]) -> np.ndarray:
    """Return the (G,) highest IoU that a union of superpixels of any one (H, W) map reaches."""
    ious = np.zeros(len(objects))
    for given in label_maps:
        if given.shape != (objects.height, objects.width):
            size = "x".join(map(str, given.shape[::-1]))
            raise InputError(
                f"superpixels of {size} for an image of {objects.width}x{objects.height}"
            )
        labels = given
        if given.min() < 0 or given.max() >= given.size:
            labels = np.unique(given, return_inverse=True)[1].reshape(given.shape)
        areas = np.bincount(labels.ravel())
        for n, (window, mask) in enumerate(patches(objects)):
            inside = np.bincount(labels[window][mask], minlength=len(areas))
            touched = np.flatnonzero(inside)
            chosen = touched[best_cover(inside[touched], areas[touched])]
            shared = inside[chosen].sum()
            ious[n] = max(ious[n], shared / max(inside.sum() + areas[chosen].sum() - shared, 1))
    return ious


def effectiveness_tally(reached: np.ndarray, achievable: np.ndarray, subsets: Subsets) -> Tally:
    """AVGIoU, AIoU and their ratio `Eff`, from each object's (G,) best IoU and its bound."""
    tally = {}
    for size, subset in subsets.items():
        tally[sized("AVGIoU", size)] = reached[subset].sum(), subset.sum()
        tally[sized("AIoU", size)] = achievable[subset].sum(), subset.sum()
        tally[sized("Eff", size)] = reached[subset].sum(), achievable[subset].sum()
    return tally


def sized(measure_name: str, size: str) -> str:
    """Return a name such as `BR_s`, or `BR` for the size ""."""
    return f"{measure_name}_{size}" if size else measure_name
