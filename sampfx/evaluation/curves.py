"""Recall against IoU, against the number of proposals, and in any groups of objects.

Shapes: G objects of all images, in order, crowds among them; T thresholds.
"""

from collections.abc import Sequence

import numpy as np

from sampfx.evaluation.figures import Figures
from sampfx.evaluation.matches import IOU_THRESHOLDS, ImageMatches, Kind
from sampfx.ops.matching import UNMATCHED

CURVE_THRESHOLDS = np.append(IOU_THRESHOLDS, 1.0)


def finding_ranks(
    images: Sequence[ImageMatches],
    kind: Kind = "mask",
    groups: np.ndarray | None = None,
    thresholds: np.ndarray = IOU_THRESHOLDS,
) -> np.ndarray:
    """Return the (T, G) rank of the proposal that finds each object, or `UNMATCHED`.

    Args:
        groups: (G,) a number for each object. Each group is matched on its own, as COCO matches
            a size range. Crowds, and objects with a negative number, are never found.
    """
    ranks, start = [], 0
    for image in images:
        count = len(image.crowds)
        own = np.zeros(count, int) if groups is None else groups[start : start + count]
        subsets = (np.unique(own[own >= 0])[:, None] == own) & ~image.crowds
        ranks.append(image.overlaps[kind].match(subsets, thresholds).min(axis=0, initial=UNMATCHED))
        start += count
    return np.concatenate(ranks, axis=1)


def recall_by_iou(
    images: Sequence[ImageMatches],
    budget: int,
    kind: Kind = "mask",
    thresholds: np.ndarray = CURVE_THRESHOLDS,
) -> np.ndarray:
    """Return the (T,) share of objects that the first `budget` proposals of their image find."""
    ranks = finding_ranks(images, kind, thresholds=thresholds)
    return (ranks < min(budget, UNMATCHED)).sum(axis=1) / _object_count(images)


def recall_by_budget(
    images: Sequence[ImageMatches], budgets: Sequence[int], kind: Kind = "mask"
) -> np.ndarray:
    """Return AR at each number of proposals per image."""
    ranks = np.sort(finding_ranks(images, kind), axis=None)
    found = np.searchsorted(ranks, [min(budget, UNMATCHED) for budget in budgets])
    return found / len(IOU_THRESHOLDS) / _object_count(images)


def object_recalls(
    images: Sequence[ImageMatches], groups: np.ndarray, budget: int, kind: Kind = "mask"
) -> np.ndarray:
    """Return the (G,) share of IoU thresholds at which each is found. A group's mean is its AR."""
    return (finding_ranks(images, kind, groups) < min(budget, UNMATCHED)).mean(axis=0)


def recall_by_group(
    images: Sequence[ImageMatches], groups: np.ndarray, budget: int, kind: Kind = "mask"
) -> Figures:
    """Return AR in each of a few (G,) groups, named "0", "1" and so on. Negative is no group."""
    image_indices = np.repeat(np.arange(len(images)), [len(image.crowds) for image in images])
    counted = (groups >= 0) & ~np.concatenate([image.crowds for image in images])
    found, objects = np.zeros((2, len(images), groups.max(initial=-1) + 1))
    cells = image_indices[counted], groups[counted]
    np.add.at(found, cells, object_recalls(images, groups, budget, kind)[counted])
    np.add.at(objects, cells, 1)
    names = [str(group) for group in range(found.shape[1])]
    return Figures(names, [image.image_id for image in images], found, objects)


def _object_count(images: Sequence[ImageMatches]) -> int:
    return max(sum(int((~image.crowds).sum()) for image in images), 1)
