"""Fit the classifier, try fine-tuning, and keep whichever model has tested best.

Every test runs the model as `sampfx propose --objects` will, on a photograph from which neither
its network nor its classifier has learnt.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from sampfx.adaptation.candidates import lessons_of
from sampfx.adaptation.examples import Examples
from sampfx.adaptation.fine_tuning import Heads, fine_tune
from sampfx.adaptation.fitting import Lessons, fit_classifiers
from sampfx.adaptation.model_file import Model
from sampfx.adaptation.validation import THRESHOLDS, Expectation, Trial, Trials
from sampfx.adaptation.views import Scaling, make_inputs
from sampfx.errors import InputError
from sampfx.evaluation.matches import MIN_IOU
from sampfx.models.classifiers.proposal_classifier import ProposalClassifier

FOLDS = 5
# Under the first F1 a model is useless. From the second, fine-tuning is not tried.
USELESS_F1, GOOD_F1 = 0.2, 0.95
# Fine-tuning is tested on this share of the photographs with objects, and on at least so many.
HELD_OUT, LEAST_HELD_OUT = 0.25, 2
STEPS_PER_VIEW, LEAST_STEPS, MOST_STEPS = 8, 100, 600


@dataclass(frozen=True)
class Learnt:
    """The model to write, and what to expect of it."""

    model: Model
    expected: Expectation
    unadapted_f1: float
    is_fine_tuned: bool = False


class Learner:
    """Changes `model`. `unadapted` is a copy that stays as it is; `say` is told of each result."""

    def __init__(
        self,
        model: Model,
        unadapted: Model,
        examples: Examples,
        scaling: Scaling,
        say: Callable[[str], None],
    ) -> None:
        self.model, self.unadapted, self.examples = model, unadapted, examples
        self.scaling, self.say = scaling, say
        self.classifier = model.adapt(scaling, examples.classes)
        self.folds, self.photos = examples.folds(FOLDS), np.arange(len(examples.images))

    def learn(self, steps: int | None = None) -> Learnt:
        """`steps` of fine-tuning: 0 for none, and by default as many as the views need."""
        before = Trials([self._trial(self.unadapted, n) for n in _shown(self.photos)])
        self.say(f"F1 {before.f1:.2f} without adapting")
        heads = self._fit()
        trials = self._test(heads, self.photos)
        self.say(f"F1 {trials.f1:.2f} with a classifier")
        if trials.f1 < before.f1:
            self.classifier.keeps_scores = True
            kept = self._test(heads, self.photos)
            self.say(f"F1 {kept.f1:.2f} with the network's own scores, and a threshold")
            self.classifier.keeps_scores = kept.f1 > trials.f1
            trials = kept if self.classifier.keeps_scores else trials

        # Filled boxes would teach the heads to draw boxes.
        tries = steps != 0 and self.examples.has_masks and max(trials.f1, before.f1) < GOOD_F1
        tuned = self._fine_tuned(steps, trials, before) if tries else None
        heads, trials = tuned or (heads, trials)
        if tuned is None and trials.f1 < before.f1:
            learnt = Learnt(self.unadapted, before.expectation(has_classes=False), before.f1)
        else:
            self.classifier.head = heads[-1]
            self.model.detector.test_cfg.object_score = trials.threshold
            learnt = Learnt(self.model, trials.expectation(), before.f1, tuned is not None)
        if learnt.expected.f1 < USELESS_F1:
            raise InputError(
                f"the model would be useless, with an F1 of {learnt.expected.f1:.2f} on images "
                "that it has not learnt from, so nothing was written. Check that every object of "
                "your kinds is annotated in each image, annotate each kind in several images, or "
                "train a model from a config"
            )
        return learnt

    def _fine_tuned(
        self, steps: int | None, *rivals: Trials
    ) -> tuple[list[ProposalClassifier], Trials] | None:
        """Train on some photographs, and keep those very weights if they gain on the others."""
        counts = self.examples.counts
        full = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if len(full) < 2 * LEAST_HELD_OUT:
            self.say(f"Fine-tuning needs {2 * LEAST_HELD_OUT} images with objects, and is left out")
            return None
        count = max(round(HELD_OUT * len(full)), LEAST_HELD_OUT)
        held = np.array([part[len(part) // 2] for part in np.array_split(full, count)])
        held = np.append(held, np.flatnonzero(counts == 0)[:: round(1 / HELD_OUT)])
        seen = self.examples[np.setdiff1d(self.photos, held)]
        views = make_inputs(seen, self.scaling, self.model.viewer)
        usual = min(max(STEPS_PER_VIEW * len(views), LEAST_STEPS), MOST_STEPS)
        network = Heads(self.model.detector)
        start = network.weights()
        fine_tune(network, views, steps or usual, self.model.folder)

        heads = self._fit()
        trials, rival = self._test(heads, held), max(rivals, key=lambda item: item.f1)[held]
        gains = trials.clearly_beats(rival)
        verdict = "it is kept" if gains else "no clear gain, so it is not kept"
        self.say(
            f"F1 {trials.f1:.2f} with fine-tuning and {rival.f1:.2f} without, on the {len(held)} "
            f"images that it has not trained on: {verdict}"
        )
        if not gains:
            network.load_state_dict(start)
        return (heads, trials) if gains else None

    def _fit(self) -> list[ProposalClassifier]:
        """As `fit_classifiers`, on the proposals of the network as it is now."""
        given = self.model, self.classifier, self.examples
        lessons = Lessons.cat([lessons_of(*given, n, self.folds[n]) for n in _shown(self.photos)])
        if not (lessons.ious >= MIN_IOU).any():
            raise InputError(
                "no proposal fits any annotated object, so there is nothing to learn from: check "
                "that the annotations belong to these images, or train a model from a config"
            )
        counts = self.folds.max() + 1, len(self.examples.classes), self.examples.counts.sum()
        heads = fit_classifiers(lessons, *counts)
        return [head.to(self.model.viewer.device) for head in heads]

    def _test(self, heads: Sequence[ProposalClassifier], photos: np.ndarray) -> Trials:
        # What a low threshold gives starts with what every higher one would.
        self.model.detector.test_cfg.object_score, each = float(THRESHOLDS[0]), []
        for n in _shown(photos):
            self.classifier.head = heads[self.folds[n]]
            each.append(self._trial(self.model, n))
        return Trials(each).at_best_threshold()

    def _trial(self, model: Model, n: int) -> Trial:
        return Trial.of(self.examples, n, model.objects(self.examples.pixels(n)))


def _shown(photos: np.ndarray) -> Iterable[int]:
    return tqdm(photos.tolist(), unit="image", leave=False, disable=None)
