"""Which points and windows a training step learns from. They draw from numpy's seeded stream."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mmdet.registry import TASK_UTILS

from sampfx.ops.boxes import enlarged, sides
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import ALTERNATIVE, PROMPTED

MIN_ALTERNATIVE_SIDE = 80  # pixels. A smaller window rarely holds two objects.


def draw(allowed: np.ndarray, count: int, chances: np.ndarray | float = 1.0) -> np.ndarray:
    """The positions of at most `count` that (N,) bool allows, at random and without repeats."""
    delays = np.random.exponential(size=len(allowed)) / chances
    index = np.flatnonzero(allowed)
    return index[delays[index].argsort()[:count]]


@TASK_UTILS.register_module()
@dataclass
class NegativeCellSampler:
    """The papers' balance between a SOAM's points on objects and its points on background.

    Args:
        negatives_per_positive: How many background points are sampled for each point on an object.
            None takes all.
        positive_weight: The weight in the loss of a point on an object, relative to a background
            point.
    """

    negatives_per_positive: int | None = 3
    positive_weight: float = 1.0

    def sample(self, positive: np.ndarray, ignored: np.ndarray) -> np.ndarray:
        """The (P,) weights of the points of one level, from two (P,) bool. They add up to 1."""
        ratio = self.negatives_per_positive
        count = len(positive) if ratio is None else ratio * int(positive.sum())
        weights = np.where(positive, float(self.positive_weight), 0.0)
        weights[draw(~(positive | ignored), count)] = 1
        return weights / max(weights.sum(), 1)


@TASK_UTILS.register_module()
@dataclass
class NearMissSampler:
    """The papers' choice of training windows: fixed numbers of positives and negatives an image.

    Args:
        positives: The number of windows that hold an object.
        near_misses: The number of negative windows that nearly hold one.
        background: The number of other negative windows.
        balance: With 0, every window is equally likely, so the fine levels dominate. With 1, every
            level is equally likely.
    """

    positives: int = 64
    near_misses: int = 32
    background: int = 16
    balance: float = 0.0

    def sample(self, proposed: Samples, objects: Objects, assigner: Any) -> Samples:
        found = assigner.assign(proposed.boxes, objects)
        positive = found.gt_indices >= 0
        weights = np.append(objects.grades["weight"], 1)[found.gt_indices]

        def drawn(allowed: np.ndarray, count: int) -> np.ndarray:
            rivals = np.bincount(proposed.levels, allowed)[proposed.levels].clip(min=1)
            return draw(allowed, count, weights / rivals**self.balance)

        plain = ~positive & ~found.near_misses
        negatives = np.append(
            drawn(found.near_misses, self.near_misses), drawn(plain, self.background)
        )
        negatives = negatives[~objects.in_crowd(proposed.boxes[negatives])]
        chosen = np.append(drawn(positive, self.positives), negatives)
        levels = proposed.levels[chosen]
        return Samples.of(proposed.boxes[chosen], found.gt_indices[chosen], levels=levels)


@TASK_UTILS.register_module()
@dataclass
class ObjectBalancedSampler:
    """Samples training windows so that an object's chance does not grow with its number of windows.

    All numbers are for one image.

    Args:
        positives: The number of windows on objects. They come from the SOAM, or from the objects'
            own boxes with some jitter.
        best: The number of further windows from those with the highest attention.
        others: The number of further windows from the rest.
        prompts: The number of windows around exact boxes, from which the head learns box prompts.
        alternatives: The number of windows that should predict their second object. A quarter of
            them have none.
        model_label_weight: The chance of a model-labelled object, relative to an annotated one.
        large_weight: The chance of the largest objects, relative to one of 64x64 pixels.
        margin: A window is this many times as wide and as high as its object.
    """

    positives: int = 40
    best: int = 16
    others: int = 8
    prompts: int = 0
    alternatives: int = 0
    model_label_weight: float = 0.4
    large_weight: float = 1.5
    margin: float = 1.25

    def sample(self, proposed: Samples, objects: Objects, assigner: Any) -> Samples:
        """`proposed` is best first."""
        boxes = np.concatenate([proposed.boxes, self._jittered(objects.boxes, 0.08)])
        levels = np.append(proposed.levels, np.full(len(objects), -1))
        found = assigner.assign(boxes, objects)
        gt_indices, positive = found.gt_indices, found.gt_indices >= 0
        grades = objects.grades
        chances = np.where(grades["model_labelled"], self.model_label_weight, 1) * grades["weight"]
        # A tiny object's label is mostly noise, and there are many more of them.
        chances *= np.clip(objects.areas**0.5 / 64, 0.6, self.large_weight)
        windows_on = np.bincount(gt_indices[positive], minlength=len(objects)).clip(min=1)
        own_chances = np.append(chances / windows_on, 1)[gt_indices]
        usable = (positive | ~objects.in_crowd(boxes)) & (levels >= 0)
        leading = usable.cumsum() <= 2 * self.best
        parts = draw(usable & leading, self.best), draw(usable & ~leading, self.others)
        chosen = np.unique(np.concatenate([draw(positive, self.positives, own_chances), *parts]))

        large = positive & (sides(boxes).max(1) >= MIN_ALTERNATIVE_SIDE)
        twofold, single = found.alternatives >= 0, self.alternatives // 4
        again = np.append(
            draw(large & twofold, self.alternatives - single, own_chances),
            draw(large & ~twofold, single, own_chances),
        )
        prompted = draw(objects.areas > 0, self.prompts, chances)
        samples = [
            Samples.of(boxes[chosen], gt_indices[chosen], levels=levels[chosen]),
            Samples.of(boxes[again], found.alternatives[again], kinds=ALTERNATIVE),
            Samples.of(self._jittered(objects.boxes[prompted], 0.015), prompted, kinds=PROMPTED),
        ]
        return Samples.cat(samples)

    def _jittered(self, boxes: np.ndarray, spread: float) -> np.ndarray:
        shifts, scales = np.random.normal(0, spread, (2, len(boxes), 2))
        moved = boxes + np.tile(shifts * sides(boxes), 2)
        return enlarged(moved, self.margin * np.exp(scales))
