"""Test each photograph with a classifier that has not learnt from it, and choose the threshold.

Shapes: K objects that were chosen in all photographs together; T thresholds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.adaptation.candidates import Judged
from sampfx.adaptation.examples import Examples
from sampfx.evaluation.counts import on_a_crowd
from sampfx.evaluation.matches import MIN_IOU, ImageProposals
from sampfx.inference.objects.choice import choose_objects
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.merging import Seen, merged
from sampfx.io.annotations import AnnotatedImage
from sampfx.models.classifiers.proposal_classifier import ProposalClassifier
from sampfx.ops.matching import UNMATCHED

# Of an adapted model's NMS. A soft one would change the scores that the threshold is set for.
MAX_OVERLAP = 0.7
THRESHOLDS = np.geomspace(0.03, 0.9, 50)
# F1 is averaged over thresholds within about this factor, since a few objects make it jagged.
SMOOTHING = 1.35
# The threshold is drawn towards a usual one, which counts as much as so many photographs.
USUAL_THRESHOLD, USUAL_WORTH = 0.18, 5


@dataclass(frozen=True)
class Expectation:
    """What cross-validation found at a threshold. A match needs an IoU of 0.5.

    Attributes:
        class_accuracy: Among the found objects whose class another photograph shows too. None if
            there are none, or only one class.
    """

    threshold: float
    precision: float
    recall: float
    f1: float
    class_accuracy: float | None


def cross_validate(
    examples: Examples,
    found: Sequence[Judged],
    heads: Sequence[ProposalClassifier],
) -> Expectation:
    """`heads` has, for each photograph, a classifier that has not learnt from it."""
    columns = []
    for n, (image, head) in enumerate(zip(examples.images, heads, strict=True)):
        own = [item for item in found if item.input.is_plain and item.input.photo == n]
        seen = merged([_replayed(item, head, (image.height, image.width)) for item in own])
        columns.append(_judge(examples, image, seen.select(max_overlap=MAX_OVERLAP)))
    scores, hits, right, taught = np.hstack(columns)

    def f1_at(threshold: float) -> float:
        kept = scores >= threshold
        return float(2 * hits[kept].sum() / (kept.sum() + examples.object_count))

    steps = np.log(THRESHOLDS)
    nearness = np.exp(-0.5 * ((steps[:, None] - steps) / np.log(SMOOTHING)) ** 2)
    best = steps[(nearness @ [*map(f1_at, THRESHOLDS)] / nearness.sum(1)).argmax()]
    chosen = np.average([best, np.log(USUAL_THRESHOLD)], weights=[len(heads), USUAL_WORTH])
    threshold = round(float(np.exp(chosen)), 3)
    kept = scores >= threshold
    count, judged = float(hits[kept].sum()), kept & (taught > 0) & (len(examples.classes) > 1)
    return Expectation(
        threshold,
        precision=count / max(int(kept.sum()), 1),
        recall=count / examples.object_count,
        f1=f1_at(threshold),
        class_accuracy=float(right[judged].mean()) if judged.any() else None,
    )


def _replayed(found: Judged, head: ProposalClassifier, size: tuple[int, int]) -> Seen:
    """What the adapted model would see in a view of a photograph of this size."""
    scores, labels = (item.numpy() for item in head(found.features))
    likely, view = np.flatnonzero(scores >= THRESHOLDS[0]), found.input.view
    masks = found.masks[likely].resize(*view.size)
    proposals = Proposals(masks.boxes, scores[likely], masks, labels[likely])
    return Seen.of(view, found.masks.width / view.size[1], proposals, size)


def _judge(examples: Examples, image: AnnotatedImage, found: Proposals) -> np.ndarray:
    """(4, K): scores; whether each finds an object; its class; and one that could be learnt."""
    assert found.labels is not None
    kept, masks = choose_objects(found.compact, found.scores, THRESHOLDS[0])
    chosen = ImageProposals(image, found.scores[kept], masks, masks.boxes)
    matches = chosen.match(examples.has_masks)
    ranks = matches.overlaps[matches.kind].match([~image.crowds], [MIN_IOU])[0, 0]
    takers = chosen.order[ranks[ranks != UNMATCHED]]
    hits, right, taught = np.zeros((3, len(kept)), bool)
    labels = examples.labels(image)[ranks != UNMATCHED]
    others = np.concatenate(
        [examples.labels(item) for item in examples.images if item is not image]
    )
    hits[takers] = True
    right[takers] = found.labels[kept][takers] == labels
    taught[takers] = np.isin(labels, others[others >= 0])
    counted = hits | ~on_a_crowd(chosen, examples.has_masks)
    return np.stack([chosen.scores, hits, right, taught])[:, counted]
