import numpy as np
import pytest

from sampfx.datasets import Repeatable


def draws(outcomes, key):
    transform = Repeatable([lambda results: np.random.random()], outcomes)
    return {transform({"img_id": key}) for _ in range(60)}


@pytest.mark.parametrize(("outcomes", "count"), [(1, 1), (3, 3), (None, 60)])
def test_an_image_has_so_many_outcomes_and_the_next_has_others(outcomes, count):
    np.random.seed(0)
    first, second = draws(outcomes, 7), draws(outcomes, "7b")
    assert len(first) == len(second) == count and not first & second


def test_the_transforms_after_it_stay_random():
    transform, after = Repeatable([lambda results: np.random.random()]), set()
    for _ in range(5):
        transform({"img_id": 7})
        after.add(np.random.random())
    assert len(after) == 5
