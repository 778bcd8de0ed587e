"""The mean of several trainings, with an interval for their seeds and for the test images.

The two are independent sources of error, so their distances from the mean add in quadrature. The
images' is a bootstrap. The seeds' is Student's, since resampling three seeds would be far too sure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from sampfx.evaluation.figures import Figures, Gain


@dataclass(frozen=True)
class Run:
    """One test of one training.

    Attributes:
        figures: The metrics that are kept by image.
        others: Those that are known only for the whole set, such as COCO's AP.
    """

    figures: Figures
    others: Mapping[str, float]

    def values(self) -> dict[str, float]:
        """Every metric that had something to count."""
        totals = self.figures.totals()
        return {k: v for k, v in self.figures.summary().items() if totals[k]} | dict(self.others)


class Estimate(NamedTuple):
    """A mean and its 95 % interval, which `covers` "images", "seeds", both, or nothing."""

    value: float
    low: float | None
    high: float | None
    covers: str


def means(runs: Sequence[Run]) -> dict[str, Estimate]:
    """Of the metrics that all runs have. They differ in their seed alone."""
    return _estimates(_by_seed(runs), _pooled(runs))


def gains(runs: Sequence[Run], baseline: Sequence[Run]) -> dict[str, Estimate]:
    """Paired by image and by seed. A single run, of given weights, stands against every seed.

    Runs on other images than the baseline's have no gain.
    """
    if set(runs[0].figures.image_ids) != set(baseline[0].figures.image_ids):
        return {}
    ours, theirs = _by_seed(runs), _by_seed(baseline)
    differences = {name: ours[name] - theirs[name] for name in ours if name in theirs}
    return _estimates(differences, _pooled(runs).minus(_pooled(baseline)))


def _by_seed(runs: Sequence[Run]) -> dict[str, np.ndarray]:
    values = [run.values() for run in runs]
    names = (name for name in values[0] if all(name in item for item in values))
    return {name: np.array([item[name] for item in values]) for name in names}


def _pooled(runs: Sequence[Run]) -> Figures:
    """Each image's share of all runs, so that a draw of images is the same for every seed."""
    parts = [run.figures for run in runs]
    sums, counts = np.sum([x.sums for x in parts], 0), np.sum([x.counts for x in parts], 0)
    return Figures(parts[0].names, parts[0].image_ids, sums, counts)


def _estimates(by_seed: dict[str, np.ndarray], pooled: Figures | Gain) -> dict[str, Estimate]:
    centres, spans, found = pooled.summary(), pooled.intervals(), {}
    for name, values in by_seed.items():
        errors = {}
        if name in spans:
            errors["images"] = np.subtract(spans[name], centres[name])
        if len(values) > 1:
            errors["seeds"] = np.full(2, stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
        mean = float(values.mean())
        if errors:
            below, above = np.linalg.norm([*errors.values()], axis=0).tolist()
            found[name] = Estimate(mean, mean - below, mean + above, " and ".join(errors))
        else:
            found[name] = Estimate(mean, None, None, "")
    return found
