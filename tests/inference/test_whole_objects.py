from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampfx import Proposals
from sampfx.inference.objects.whole_objects import _best_count, whole_objects
from sampfx.structures.masks import CompactMasks

LEFT, RIGHT, BOTH = (20, 20, 60, 60), (60, 20, 100, 60), (20, 20, 100, 60)
SPOT, APART = (30, 30, 40, 40), (120, 120, 150, 150)


def filled(boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), np.reshape(boxes, (-1, 4)), 200, 200)


def chosen(scored, **limits):
    kept, _ = whole_objects(filled([*scored]), np.float32([*scored.values()]), 0.15, **limits)
    return {[*scored][n] for n in kept}


@pytest.mark.parametrize(
    ("scored", "objects"),
    [
        pytest.param({LEFT: 0.8, (21, 20, 60, 61): 0.7}, {LEFT}, id="a copy"),
        pytest.param({BOTH: 0.8, LEFT: 0.7, RIGHT: 0.7, SPOT: 0.7}, {BOTH}, id="parts"),
        pytest.param({BOTH: 0.6, LEFT: 0.7, RIGHT: 0.5}, {LEFT, RIGHT}, id="a clump"),
        pytest.param({BOTH: 0.6, SPOT: 0.7}, {BOTH, SPOT}, id="one upon another"),
        pytest.param({(0, 0, 190, 200): 0.9}, {(0, 0, 190, 200)}, id="filling the image"),
        pytest.param({LEFT: 0.9, RIGHT: 0.9, APART: 0.3}, {LEFT, RIGHT}, id="faint among clear"),
        pytest.param({LEFT: 0.3, APART: 0.3}, {LEFT, APART}, id="all faint"),
        pytest.param({LEFT: 0.1, APART: 0.1}, set(), id="noise"),
        pytest.param({}, set(), id="nothing"),
    ],
)
def test_the_surest_mask_owns_its_place(scored, objects):
    assert chosen(scored) == objects


def test_limits_choose_between_a_whole_and_its_parts_and_set_the_threshold():
    scored = {BOTH: 0.9, LEFT: 0.6, RIGHT: 0.6, APART: 0.1}
    assert chosen(scored, max_area=2000) == {LEFT, RIGHT}
    assert chosen(scored, min_score=0.05) == {BOTH, APART}


@given(st.lists(st.floats(0.01, 1), max_size=7))
def test_no_other_choice_promises_a_higher_f1(values):
    chances = np.sort(values)[::-1]

    def promise(taken):
        return sum(taken) / (len(taken) + chances.sum()) if len(taken) else 0

    others = (taken for n in range(len(chances) + 1) for taken in combinations(chances, n))
    assert promise(chances[: _best_count(chances)]) == pytest.approx(max(map(promise, others)))


def test_objects_take_their_object_scores_and_stay_when_chosen_again():
    masks, wholes = filled([LEFT, BOTH, APART]), np.float32([0.2, 0.7, 0.8])
    found = Proposals(masks.boxes, np.float32([0.9, 0.5, 0.4]), masks, object_scores=wholes)

    objects = found.select(top=3).objects()

    for result in (objects, objects.objects()):
        assert result.boxes.tolist() == [[*APART], [*BOTH]]
        assert result.scores == pytest.approx([0.8, 0.7])
