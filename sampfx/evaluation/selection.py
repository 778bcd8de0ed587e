"""The `min_score` and `max_overlap` that best turn proposals into one mask per object.

Shapes: I images; K proposals that pass NMS.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.counts import find_hits, on_a_crowd
from sampfx.evaluation.matches import ImageProposals, map_results
from sampfx.io.annotations import Annotations
from sampfx.io.images import PathLike
from sampfx.io.results import read_results

MAX_OVERLAPS = (0.1, 0.3, 0.5, 0.7)


@dataclass(frozen=True, slots=True)
class Selection:
    """Settings of `sampfx propose`, and what they give. A match needs an IoU of 0.5.

    Attributes:
        max_overlap: None for results without masks, of which none is dropped for its overlap.
        count_error: The mean, over images, of |proposals kept - objects|.
        count_bias: The same with its sign: above 0, too many are counted.
    """

    min_score: float
    max_overlap: float | None
    precision: float
    recall: float
    f1: float
    count_error: float
    count_bias: float


@dataclass(frozen=True, slots=True)
class _Judged:
    """The (K,) scores of an image's proposals that pass NMS, and which of them find an object."""

    scores: np.ndarray
    hits: np.ndarray
    objects: int


def suggest_selections(
    results: PathLike,
    annotations: Annotations,
    max_overlaps: Sequence[float] = MAX_OVERLAPS,
    use_masks: bool = True,
) -> list[Selection]:
    """Find the score threshold of highest F1 for each overlap limit.

    Args:
        use_masks: False matches by boxes. NMS uses the masks all the same, as proposing does.

    Returns:
        Best first, by F1 and then by count error. Empty if no proposal finds an object.
    """
    if not all(0 <= limit <= 1 for limit in max_overlaps):
        raise InputError(f"an overlap limit must be an IoU from 0 to 1; got {list(max_overlaps)}")

    def judge(proposals: ImageProposals) -> dict[float | None, _Judged]:
        limits = [None] if proposals.masks is None else max_overlaps
        return {limit: _judge(proposals, limit, use_masks) for limit in limits}

    images = map_results(judge, read_results(results), annotations)
    found = [_choose([image[limit] for image in images], limit) for limit in images[0]]
    return sorted(filter(None, found), key=lambda item: (-item.f1, item.count_error))


def _judge(proposals: ImageProposals, max_overlap: float | None, use_masks: bool) -> _Judged:
    image, masks, order = proposals.image, proposals.masks, proposals.order
    if masks is not None and max_overlap is not None:
        order = masks.nms(proposals.scores, max_overlap)
    masks = masks[order] if masks is not None and use_masks else None
    kept = ImageProposals(image, proposals.scores[order], masks, proposals.boxes[order])
    overlaps = kept.match().overlaps["box" if masks is None else "mask"]
    hits = find_hits(overlaps, image.crowds, len(order))
    counted = hits | ~on_a_crowd(kept)  # what lies on a crowd is neither right nor wrong
    return _Judged(kept.scores[counted], hits[counted], int((~image.crowds).sum()))


def _choose(images: list[_Judged], max_overlap: float | None) -> Selection | None:
    scores = np.concatenate([image.scores for image in images])
    order = np.argsort(-scores, kind="stable")
    scores, hits = scores[order], np.concatenate([image.hits for image in images])[order].cumsum()
    if not hits.any():
        return None
    objects = np.array([image.objects for image in images])
    below = np.append(scores[1:], -np.inf)
    # A threshold cannot part equal scores.
    f1 = np.where(scores > below, 2 * hits / (np.arange(1, len(hits) + 1) + objects.sum()), 0)
    last = int(f1.argmax())
    min_score = _shortest_between(float(below[last]), float(scores[last]))
    surplus = np.array([(image.scores >= min_score).sum() for image in images]) - objects
    precision, recall = hits[last] / (last + 1), hits[last] / objects.sum()
    figures = precision, recall, f1[last], np.abs(surplus).mean(), surplus.mean()
    return Selection(min_score, max_overlap, *map(float, figures))


def _shortest_between(low: float, high: float) -> float:
    """Return a number of few digits in (low, high], so that what is printed selects the same."""
    for digits in range(2, 16):
        if low < (value := round(float(np.floor(high * 10**digits)) / 10**digits, digits)) <= high:
            return value
    return high
