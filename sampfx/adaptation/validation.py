"""How a model does on photographs that it has not learnt from. A match needs an IoU of 0.5.

Shapes: K results and G objects of a photograph; I photographs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sampfx.adaptation.examples import Examples
from sampfx.evaluation.counts import on_a_crowd
from sampfx.evaluation.matches import MIN_IOU, ImageProposals
from sampfx.inference.proposals import Proposals
from sampfx.ops.matching import UNMATCHED

THRESHOLDS = np.geomspace(0.03, 0.9, 50)
# F1 is averaged over thresholds within about this factor, since a few objects make it jagged.
SMOOTHING = 1.35
# The threshold is drawn towards a usual one, which counts as much as so many photographs.
USUAL_THRESHOLD, USUAL_WEIGHT = 0.2, 10
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Expectation:
    """What a model has done on photographs that it had not learnt from.

    Attributes:
        threshold: The score from which a mask is an object. None if each image sets its own.
        class_accuracy: Among the found objects whose class another photograph shows too. None if
            there are none, or only one class.
        precision_interval: Like `recall_interval`, at a confidence of 95 %.
        images: The number of those photographs.
    """

    threshold: float | None
    precision: float
    recall: float
    f1: float
    class_accuracy: float | None
    precision_interval: tuple[float, float]
    recall_interval: tuple[float, float]
    images: int


@dataclass(frozen=True)
class Trial:
    """The results in one photograph.

    Attributes:
        found: (G,) the score of the result that finds each object; -inf where none does.
        false: The scores of the other results, but for those on a crowd.
        named: (G,) whether that result has the object's class.
        taught: (G,) whether the model could have learnt that class.
    """

    found: np.ndarray
    false: np.ndarray
    named: np.ndarray
    taught: np.ndarray

    @classmethod
    def of(cls, examples: Examples, n: int, objects: Proposals) -> "Trial":
        image = examples.images[n]
        chosen = ImageProposals(image, objects.scores, objects.compact, objects.boxes)
        matches = chosen.match(examples.has_masks)
        ranks = matches.overlaps[matches.kind].match([~image.crowds], [MIN_IOU])[0, 0]
        # A last place stands for no result.
        takers = np.append(chosen.order, -1)[np.where(ranks == UNMATCHED, -1, ranks)][~image.crowds]
        is_false = ~np.isin(np.arange(len(objects)), takers)
        is_false &= ~on_a_crowd(chosen, examples.has_masks)
        labels = examples.labels(image)[~image.crowds]
        given = np.zeros(len(objects)) if objects.labels is None else objects.labels
        others = np.hstack([examples.labels(x) for x in examples.images if x is not image])
        return cls(
            found=np.append(objects.scores, -np.inf)[takers],
            false=objects.scores[is_false].astype(np.float64),
            named=np.append(given, -1)[takers] == labels,
            taught=np.isin(labels, others[others >= 0]) & (len(examples.classes) > 1),
        )


@dataclass(frozen=True)
class Trials:
    """Those of several photographs, of whose results only the ones from a `threshold` count."""

    each: Sequence[Trial]
    threshold: float = 0.0

    def __getitem__(self, index: np.ndarray) -> "Trials":
        return Trials([self.each[n] for n in index], self.threshold)

    @property
    def f1(self) -> float:
        hits, results, objects = self._counts().sum(1)
        return float(2 * hits / max(results + objects, 1))

    def at_best_threshold(self) -> "Trials":
        steps, f1 = np.log(THRESHOLDS), [Trials(self.each, item).f1 for item in THRESHOLDS]
        nearness = np.exp(-0.5 * ((steps[:, None] - steps) / np.log(SMOOTHING)) ** 2)
        best = steps[(nearness @ f1 / nearness.sum(1)).argmax()]
        chosen = np.average([best, np.log(USUAL_THRESHOLD)], weights=[len(self.each), USUAL_WEIGHT])
        return Trials(self.each, round(float(np.exp(chosen)), 3))

    def clearly_beats(self, other: "Trials") -> bool:
        """Whether, in the same photographs, it saves more errors than their standard deviation."""
        ours, theirs = self._hits(), other._hits()
        false = [len(side._column("false", side.threshold)) for side in (self, other)]
        saved = ours.sum() - theirs.sum() + false[1] - false[0]
        return self.f1 > other.f1 and saved > np.sqrt((ours != theirs).sum() + sum(false))

    def expectation(self, has_classes: bool = True) -> Expectation:
        hits, results, objects = self._counts()
        named = self._column("named")[self._hits() & self._column("taught")]
        return Expectation(
            threshold=self.threshold or None,
            precision=float(hits.sum() / max(results.sum(), 1)),
            recall=float(hits.sum() / max(objects.sum(), 1)),
            f1=self.f1,
            class_accuracy=float(named.mean()) if has_classes and len(named) else None,
            precision_interval=share_interval(hits, results),
            recall_interval=share_interval(hits, objects),
            images=len(self.each),
        )

    def _column(self, name: str, least: float = -np.inf) -> np.ndarray:
        values = np.hstack([getattr(trial, name) for trial in self.each])
        return values[values >= least]

    def _hits(self) -> np.ndarray:
        return self._column("found") >= self.threshold

    def _counts(self) -> np.ndarray:
        """(3, I) hits, results and objects."""
        hits = np.array([(trial.found >= self.threshold).sum() for trial in self.each])
        false = [(trial.false >= self.threshold).sum() for trial in self.each]
        return np.array([hits, hits + false, [len(trial.found) for trial in self.each]])


def share_interval(parts: np.ndarray, wholes: np.ndarray) -> tuple[float, float]:
    """Korn and Graubard's interval of a share, from its (I,) counts in the photographs.

    The objects of one photograph tend to be found or missed together. So the more the photographs
    differ, and the fewer they are, the fewer independent objects they count as. A bootstrap would
    give no width at all to five photographs without an error.
    """
    if not (total := wholes.sum()):
        return 0.0, 1.0
    share, freedom, tail = parts.sum() / total, max((wholes > 0).sum() - 1, 1), (1 - CONFIDENCE) / 2
    variance = np.square(parts - share * wholes).sum() / total**2 * (freedom + 1) / freedom
    widening = (stats.t.ppf(tail, freedom) / stats.t.ppf(tail, max(total - 1, 1))) ** 2
    count = min(share * (1 - share) / variance / widening, total) if variance > 1e-12 else total
    right, wrong = share * count, (1 - share) * count
    low = stats.beta.ppf(tail, right, wrong + 1) if right else 0
    high = stats.beta.isf(tail, right + 1, wrong) if wrong else 1
    return float(low), float(high)
