import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampfx.inference.objects.choice import choose_objects
from sampfx.structures.masks import CompactMasks

SIZE = 200
LEFT, RIGHT, BOTH = (20, 20, 60, 60), (60, 20, 100, 60), (20, 20, 100, 60)


def masks_of(boxes):
    dense = np.zeros((len(boxes), SIZE, SIZE), bool)
    for mask, (left, top, right, bottom) in zip(dense, boxes, strict=True):
        mask[top:bottom, left:right] = True
    return CompactMasks.from_dense(dense)


def chosen(scored, **limits):
    """The boxes of the proposals that are kept, of a dict from boxes to scores."""
    kept, _ = choose_objects(masks_of([*scored]), np.float32([*scored.values()]), **limits)
    return {[*scored][n] for n in kept}


@pytest.mark.parametrize("level", [0.75, 1, 1.2])
@pytest.mark.parametrize(
    ("scored", "objects"),
    [
        pytest.param({LEFT: 0.8, (21, 20, 60, 61): 0.7}, {LEFT}, id="a copy"),
        pytest.param({BOTH: 0.8, LEFT: 0.3, RIGHT: 0.25}, {BOTH}, id="parts"),
        pytest.param({BOTH: 0.8, LEFT: 0.75}, {BOTH}, id="one good part"),
        pytest.param({BOTH: 0.8, LEFT: 0.7, RIGHT: 0.65}, {LEFT, RIGHT}, id="a clump"),
        pytest.param({(1, 1, 199, 150): 0.8, LEFT: 0.5}, {LEFT}, id="a background"),
        pytest.param({(50, 90, 150, 200): 0.8}, {(50, 90, 150, 200)}, id="cut by the edge"),
        pytest.param({LEFT: 0.8, RIGHT: 0.2}, {LEFT}, id="a faint one"),
        pytest.param({BOTH: 0.8, (30, 30, 40, 40): 0.4}, {BOTH}, id="a spot"),
    ],
)
def test_the_choice_holds_at_several_levels_of_the_scores(scored, objects, level):
    assert chosen({box: level * score for box, score in scored.items()}) == objects


def test_a_lone_object_needs_little_and_an_empty_image_has_none():
    assert chosen({LEFT: 0.3, RIGHT: 0.1}) == {LEFT}
    assert chosen({LEFT: 0.12, RIGHT: 0.1}) == set()
    spots = [(x, y, x + 4, y + 4) for x in range(10, 190, 8) for y in range(10, 190, 8)]
    assert chosen(dict.fromkeys(spots, 0.08)) == set()


def test_what_holds_a_crowd_gives_way_to_it():
    crowd = {(x, y, x + 6, y + 6): 0.4 for x in range(30, 170, 14) for y in range(30, 170, 14)}
    assert chosen({(20, 20, 180, 180): 0.6, **crowd}) == set(crowd)


def test_among_objects_of_one_size_a_mask_of_another_needs_a_higher_score():
    grid = [(x, y) for x in range(10, 190, 30) for y in (10, 40, 70)]
    even = {(x, y, x + 12, y + 12): 0.6 for x, y in grid}
    peer, odd = (20, 120, 32, 132), (100, 110, 170, 180)
    assert chosen(even | {peer: 0.25, odd: 0.25}) == {*even, peer}
    assert chosen(even | {odd: 0.6}) == {*even, odd}


def test_with_a_learnt_threshold_a_clump_gives_way_to_members_that_promise_more():
    assert chosen({BOTH: 0.7, LEFT: 0.5, RIGHT: 0.5}, threshold=0.2) == {LEFT, RIGHT}
    assert chosen({BOTH: 0.7, LEFT: 0.4, RIGHT: 0.3}, threshold=0.2) == {BOTH}
    assert chosen({BOTH: 0.7, LEFT: 0.5, RIGHT: 0.5}, threshold=0.6) == set()


def test_an_object_upon_a_much_larger_one_keeps_its_pixels():
    kept, masks = choose_objects(masks_of([BOTH, (30, 30, 40, 40)]), np.float32([0.8, 0.75]))
    assert kept.tolist() == [0, 1] and masks.areas.tolist() == [3100, 100]


def test_with_a_learnt_threshold_a_small_object_leaves_the_large_one_under_it():
    scored = {BOTH: 0.7, (30, 30, 40, 40): 0.8}
    assert chosen(scored, threshold=0.2) == set(scored)


def test_limits_choose_between_a_whole_and_its_parts():
    scored = {BOTH: 0.8, LEFT: 0.7, RIGHT: 0.65, (120, 120, 125, 125): 0.05}
    assert chosen(scored, min_area=1601) == {BOTH}
    assert chosen(scored | {BOTH: 2.0}, max_area=1600) == {LEFT, RIGHT}
    assert chosen(scored, min_score=0.04) == set(scored) - {BOTH}
    assert chosen(scored, min_score=0.9) == chosen({}) == chosen({LEFT: 0.0}) == set()


corners = st.integers(0, 150)
boxes = st.builds(lambda x, y, w, h: (x, y, x + w // 2, y + h // 2), *[corners] * 4)


@given(st.lists(st.tuples(boxes, st.floats(0, 1)), max_size=12), st.sampled_from([None, 0.2]))
def test_objects_share_no_pixel_and_stay_when_chosen_again(scored, threshold):
    masks, scores = masks_of([box for box, _ in scored]), np.float32([s for _, s in scored])
    kept, objects = choose_objects(masks, scores, threshold, min_area=30)
    dense = objects.to_dense()
    assert dense.sum(0).max() <= 1 and (objects.areas >= 30).all()
    assert not (dense & ~masks[kept].to_dense()).any() and (np.diff(scores[kept]) <= 0).all()
    np.testing.assert_array_equal(choose_objects(objects, scores[kept], 0.0)[1].to_dense(), dense)
