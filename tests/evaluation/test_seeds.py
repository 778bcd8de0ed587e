import numpy as np
import pytest
from scipy import stats

from sampfx.evaluation.figures import Figures
from sampfx.evaluation.seeds import Run, gains, means


def run_of(recalls, **others):
    sums = np.array(recalls, float)[:, None]
    return Run(Figures(["AR"], [*range(len(sums))], sums, np.ones_like(sums)), others)


def test_one_seed_has_the_images_interval():
    run = run_of([0.1, 0.5, 0.9, 0.2], AP=0.3)
    found = means([run])
    assert found["AR"][1:3] == pytest.approx(run.figures.intervals()["AR"])
    assert found["AP"] == (0.3, None, None, "")


def test_equal_images_leave_students_interval_of_the_seeds():
    values = [0.400, 0.187, 0.35]
    found = means([run_of([value] * 4, AP=value) for value in values])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert found["AR"][1:3] == pytest.approx(expected) == found["AP"][1:3]


def test_a_gain_that_is_only_the_seeds_is_seldom_called_real():
    random = np.random.default_rng(0)
    images = random.normal(0.4, 0.1, 30)

    def row():
        return [run_of(images + random.normal(0, 0.05) + random.normal(0, 0.02, 30)) for _ in "123"]

    def excludes_zero(ours, theirs):
        gain = gains(ours, theirs)["AR"]
        return not gain.low < 0 < gain.high

    pairs = [(row(), row()) for _ in range(12)]
    assert sum(excludes_zero(a[:1], b[:1]) for a, b in pairs) >= 8
    assert sum(excludes_zero(a, b) for a, b in pairs) <= 2


def test_given_weights_stand_against_every_seed_and_other_images_against_none():
    trained = [run_of([0.5, 0.5]), run_of([0.7, 0.7])]
    gain = gains(trained, [run_of([0.4, 0.4])])["AR"]
    assert gain.value == pytest.approx(0.2) and gain.low < 0 and gain.covers == "images and seeds"
    assert gains(trained, [run_of([0.4] * 3)]) == {}
