"""Test each photograph with a classifier that has not learnt from it, and choose the threshold.

Shapes: K objects that were chosen in all photographs together; T thresholds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sampfx.apis.adaptation.candidates import Candidates
from sampfx.apis.adaptation.examples import Examples
from sampfx.evaluation.counts import on_a_crowd
from sampfx.evaluation.matches import MIN_IOU, ImageProposals
from sampfx.inference.detections import Detections
from sampfx.inference.objects.choice import choose_objects
from sampfx.inference.tiling import Tiler
from sampfx.io.annotations import AnnotatedImage
from sampfx.models.proposal_classifier import ProposalClassifier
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
    found: Sequence[Candidates],
    heads: Sequence[ProposalClassifier],
    tiler: Tiler | None,
) -> Expectation:
    """`heads` has, for each photograph, a classifier that has not learnt from it."""
    columns = []
    for n, (image, head) in enumerate(zip(examples.images, heads, strict=True)):
        own = iter([item for item in found if item.view.is_plain and item.view.photo == n])
        # The tiler only needs the sizes: the network has seen these inputs already.
        blank, replay = np.zeros((image.height, image.width), np.uint8), partial(_replay, own, head)
        detections = replay([blank])[0] if tiler is None else tiler(blank, replay)
        columns.append(_judge(examples, image, detections))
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


def _replay(
    found: Iterator[Candidates], head: ProposalClassifier, images: Sequence[np.ndarray]
) -> list[Detections]:
    """What the adapted model would detect in the next views, at the sizes of these images."""
    detections = []
    for image, own in zip(images, found, strict=False):
        scores, labels = (item.numpy() for item in head(own.features))
        likely = np.flatnonzero(scores >= THRESHOLDS[0])
        kept = likely[own.masks[likely].nms(scores[likely], MAX_OVERLAP)]
        masks = own.masks[kept].resize(*image.shape)
        detections.append(Detections(masks.boxes, scores[kept], labels[kept], masks))
    return detections


def _judge(examples: Examples, image: AnnotatedImage, found: Detections) -> np.ndarray:
    """(4, K): scores; whether each finds an object; its class; and one that could be learnt."""
    assert found.masks is not None
    kept, masks = choose_objects(found.masks, found.scores, THRESHOLDS[0])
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
