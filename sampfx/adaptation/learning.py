"""From views to weights: fit the classifier, and fine-tune the detector unless that tests worse."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from torch import Tensor
from tqdm import tqdm

from sampfx.adaptation.candidates import Judged, lessons_of
from sampfx.adaptation.examples import Examples
from sampfx.adaptation.fine_tuning import Heads, fine_tune
from sampfx.adaptation.fitting import fit_classifiers
from sampfx.adaptation.validation import Expectation, cross_validate
from sampfx.adaptation.views import Input
from sampfx.errors import InputError
from sampfx.evaluation.matches import MIN_IOU
from sampfx.models.classifiers.proposal_classifier import ProposalClassifier
from sampfx.models.detectors.attention_mask import AttentionMask

FOLDS = 5
# Fine-tuning is tried below this F1. It nearly always helps, and a few objects measure that only
# roughly, so it is kept unless it loses so much.
GOOD_F1, LEAST_GAIN = 0.95, -0.05
# Of each of its two trainings.
STEPS_PER_VIEW, LEAST_STEPS, MOST_STEPS = 5, 100, 400


@dataclass(frozen=True)
class Learnt:
    """A classifier, what to expect of it, and the detector's tensors that have changed."""

    classifier: ProposalClassifier
    expected: Expectation
    tuned: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Learner:
    """`folder` takes the trainings' logs; `say` is told of each long step."""

    model: AttentionMask
    examples: Examples
    views: Sequence[Input]
    folder: Path
    say: Callable[[str], None]

    def learn(self, steps: int | None = None) -> Learnt:
        """`steps` of fine-tuning: 0 for none, and by default as many as the views need."""
        plain = self._classify(self._propose(self.views))
        # Filled boxes would teach the heads to draw boxes.
        if steps == 0 or not self.examples.has_masks or plain.expected.f1 >= GOOD_F1:
            return plain
        self.say(f"F1 {plain.expected.f1:.2f} with the classifier alone; trying fine-tuning")
        tuned = self._fine_tuned(steps)
        is_kept = tuned.expected.f1 >= plain.expected.f1 + LEAST_GAIN
        verdict = "kept" if is_kept else "not kept"
        self.say(f"F1 {tuned.expected.f1:.2f} with fine-tuning, which is {verdict}")
        return tuned if is_kept else plain

    def _fine_tuned(self, steps: int | None) -> Learnt:
        """Two trainings, each of which proposes in the photographs that it has not seen.

        On those that it has, its masks and scores are better than they will ever be in use, which
        would mislead the classifier and the threshold. The model is the mean of the two.
        """
        heads, halves = Heads(self.model), self._folds(2)
        start, found, trained = heads.weights(), [], []
        for half in range(2):
            seen = [view for view in self.views if halves[view.photo] != half]
            usual = min(max(STEPS_PER_VIEW * len(seen), LEAST_STEPS), MOST_STEPS)
            fine_tune(heads, seen, steps or usual, self.folder)
            found += self._propose([view for view in self.views if halves[view.photo] == half])
            trained.append(heads.weights())
            heads.load_state_dict(start)
        mean = {name: (item + trained[1][name]) / 2 for name, item in trained[0].items()}
        return replace(self._classify(found), tuned=mean)

    def _propose(self, views: Iterable[Input]) -> list[Judged]:
        views = tqdm(views, unit="view", leave=False, disable=None)
        return [Judged.of(self.model, view, self.examples.has_masks) for view in views]

    def _classify(self, found: Sequence[Judged]) -> Learnt:
        folds = self._folds(FOLDS)
        lessons = lessons_of(found, folds)
        if not (lessons.ious >= MIN_IOU).any():
            raise InputError(
                "no proposal fits any annotated object, so there is nothing to learn from: check "
                "that the annotations belong to these images, or train a model from a config"
            )
        repeats = len(found) / sum(item.input.is_plain for item in found)
        *others, final = fit_classifiers(
            lessons, folds.max() + 1, len(self.examples.classes), repeats
        )
        heads = [others[fold] for fold in folds]
        return Learnt(final, cross_validate(self.examples, found, heads))

    def _folds(self, count: int) -> np.ndarray:
        """That of each photograph. They are dealt out from the fullest down."""
        objects = np.array([(~image.crowds).sum() for image in self.examples.images])
        return np.argsort(np.argsort(-objects, kind="stable")) % count
