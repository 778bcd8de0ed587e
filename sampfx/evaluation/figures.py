"""Figures kept as sums per image, so that each has a bootstrap interval and a paired one.

Shapes: I images; F figures; R draws of the images.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.errors import InputError
from sampfx.io.annotations import Id

# COCO's value for a size range without objects.
UNDEFINED = -1.0

# One image's share of each named figure: what it adds to the numerator and to the denominator.
Tally = Mapping[str, tuple[float, float]]
Intervals = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Figures:
    """The metrics of one evaluation, kept for each image so that intervals can be computed.

    A metric is the total of its `sums` divided by the total of its `counts`. Both arrays have a row
    for each image, and a column for each metric.
    """

    names: list[str]
    image_ids: list[Id]
    sums: np.ndarray
    counts: np.ndarray

    @staticmethod
    def from_tallies(image_ids: Sequence[Id], tallies: Sequence[Tally]) -> "Figures":
        """Collect the figures that every image has."""
        first = tallies[0] if tallies else {}
        names = [name for name in first if all(name in tally for tally in tallies)]
        pairs = np.array([[tally[name] for name in names] for tally in tallies], np.float64)
        sums, counts = pairs.reshape(len(tallies), len(names), 2).transpose(2, 0, 1)
        return Figures(names, list(image_ids), sums, counts)

    def join(self, other: "Figures") -> "Figures":
        """Add other figures of the same images."""
        other = other._select(other.names, self.image_ids)
        sums, counts = np.hstack([self.sums, other.sums]), np.hstack([self.counts, other.counts])
        return Figures(self.names + other.names, self.image_ids, sums, counts)

    def totals(self) -> dict[str, float]:
        """Return each figure's denominator: its objects, or for BR and UE its images."""
        return dict(zip(self.names, self.counts.sum(axis=0).tolist(), strict=True))

    def summary(self) -> dict[str, float]:
        """Return a dict of all metrics by name. A metric with nothing to count has the value -1."""
        values = _ratio(self.sums.sum(axis=0), self.counts.sum(axis=0))
        return dict(zip(self.names, np.nan_to_num(values, nan=UNDEFINED).tolist(), strict=True))

    def intervals(
        self, confidence: float = 0.95, resamples: int = 2000, seed: int = 0
    ) -> Intervals:
        """Return a dict of each metric's bootstrap confidence interval, as (low, high).

        The images are resampled with replacement. A resample with nothing to count for a metric is
        left out of that metric's interval.
        """
        return _percentiles(self.names, self._resample(resamples, seed), confidence)

    def minus(self, baseline: "Figures") -> "Gain":
        """Return the gain over a baseline on the same images, in the metrics that both have."""
        ours, theirs = self.totals(), baseline.totals()
        names = [name for name in self.names if ours[name] and theirs.get(name)]
        return Gain(self._select(names, self.image_ids), baseline._select(names, self.image_ids))

    def _select(self, names: list[str], image_ids: list[Id]) -> "Figures":
        rows = {key: row for row, key in enumerate(self.image_ids)}
        if rows.keys() != set(image_ids):
            raise InputError("a paired comparison needs both results on the same images")
        cells = np.ix_([rows[key] for key in image_ids], [*map(self.names.index, names)])
        return Figures(names, image_ids, self.sums[cells], self.counts[cells])

    def _resample(self, resamples: int, seed: int) -> np.ndarray:
        """Return the (R, F) figures of each draw; NaN where it has nothing to count."""
        if resamples < 1:
            raise InputError(f"intervals need at least one resample; got {resamples}")
        random, count = np.random.default_rng(seed), len(self.image_ids)
        sums, counts = np.empty((2, resamples, len(self.names)))
        for r in range(resamples):
            times = np.bincount(random.integers(max(count, 1), size=count), minlength=count)
            sums[r], counts[r] = times @ self.sums, times @ self.counts
        return _ratio(sums, counts)


@dataclass(frozen=True)
class Gain:
    """The difference between two evaluations on the same images, as `Figures.minus` returns it."""

    ours: Figures
    baseline: Figures

    def summary(self) -> dict[str, float]:
        """Return every difference by name. Here -1 is a real value."""
        theirs = self.baseline.summary()
        return {name: value - theirs[name] for name, value in self.ours.summary().items()}

    def intervals(
        self, confidence: float = 0.95, resamples: int = 2000, seed: int = 0
    ) -> Intervals:
        """Return paired confidence intervals, for which both are scored on each resample."""
        gains = self.ours._resample(resamples, seed) - self.baseline._resample(resamples, seed)
        return _percentiles(self.ours.names, gains, confidence, nothing=(-1.0, 1.0))


def _ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)


def _percentiles(
    names: list[str],
    draws: np.ndarray,
    confidence: float,
    nothing: tuple[float, float] = (UNDEFINED, UNDEFINED),
) -> Intervals:
    if not 0 < confidence < 1:
        raise InputError(f"intervals need a confidence between 0 and 1; got {confidence}")
    intervals = dict.fromkeys(names, nothing)
    for name, values in zip(names, draws.T, strict=True):
        if len(values := values[~np.isnan(values)]):
            low, high = np.quantile(values, [0.5 - confidence / 2, 0.5 + confidence / 2])
            intervals[name] = float(low), float(high)
    return intervals
