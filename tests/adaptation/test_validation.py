import numpy as np
import pytest
from scipy import stats

from sampfx.adaptation.validation import Trial, Trials, share_interval


def trials(found, missed=0, false=0):
    """Of one photograph."""
    scores, unused = np.repeat([0.9, -np.inf], [found, missed]), np.zeros(found + missed, bool)
    return Trials([Trial(scores, np.full(false, 0.9), unused, unused)])


def test_photographs_without_an_error_give_the_exact_binomial_interval():
    counts = np.array([4, 5, 6])
    exact = stats.binomtest(15, 15).proportion_ci()
    assert share_interval(counts, counts) == pytest.approx(exact)
    assert share_interval(0 * counts, 0 * counts) == (0, 1)


@pytest.mark.parametrize("photographs", [5, 20])
def test_intervals_hold_the_true_share_where_photographs_differ(photographs):
    random, held, widths = np.random.default_rng(photographs), [], []
    for _ in range(200):
        wholes = random.integers(3, 30, photographs)
        low, high = share_interval(random.binomial(wholes, random.beta(7, 3, photographs)), wholes)
        held.append(low <= 0.7 <= high)
        widths.append(high - low)
    assert np.mean(held) > 0.92 and np.mean(widths) < 1.3 / np.sqrt(photographs)


def test_a_gain_within_the_noise_is_not_clear():
    assert trials(20).clearly_beats(trials(12, missed=8))
    assert not trials(20, false=5).clearly_beats(trials(19, missed=1, false=5))
    assert not trials(12, missed=8).clearly_beats(trials(20))
