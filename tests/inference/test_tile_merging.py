import numpy as np
import pytest

from sampfx.inference.detections import Detections
from sampfx.inference.tile_merging import CUT_WEIGHT, merge
from sampfx.structures.masks import CompactMasks

LEFT, RIGHT, WHOLE, SIZE = (0, 0, 60, 40), (40, 0, 100, 40), (0, 0, 100, 40), (40, 100)


@pytest.fixture(params=["masks", "boxes"])
def merged(request):
    """Merge tiles, each a window and its (box in the photograph, score, label)."""

    def found(window, *items):
        boxes, scores, labels = map(np.array, zip(*items, strict=True))
        boxes, masks = boxes - window[:2] * 2, None
        if request.param == "masks":
            masks = CompactMasks.paste(
                np.ones((len(boxes), 1, 1)), boxes, 40, window[2] - window[0]
            )
        return np.array(window), Detections(boxes, scores, labels, masks)

    def run(*tiles, limit=10):
        kept = merge([found(*tile) for tile in tiles], SIZE, 0.7, limit)
        assert kept.masks is None or (kept.masks.boxes == kept.boxes).all()
        return list(zip(map(tuple, kept.boxes), kept.scores, kept.labels, strict=True))

    return run


def test_a_piece_gives_way_to_its_whole_object_though_it_scores_higher(merged):
    piece, whole = ((55, 5, 60, 20), 0.9, 0), ((55, 5, 90, 20), 0.6, 0)
    assert merged((LEFT, piece), (RIGHT, whole)) == [whole]


def test_a_piece_stays_demoted_if_nothing_of_its_class_sees_it_whole(merged):
    piece, other = ((55, 5, 60, 20), 0.8, 0), ((55, 5, 90, 20), 0.6, 1)
    assert merged((LEFT, piece), (RIGHT, other)) == [other, (piece[0], 0.8 * CUT_WEIGHT, 0)]


def test_the_edge_of_the_photograph_cuts_nothing(merged):
    corners = ((0, 0, 20, 40), 0.9, 0), ((80, 0, 100, 40), 0.8, 0)
    assert merged((LEFT, corners[0]), (RIGHT, corners[1])) == list(corners)


def test_duplicates_go_within_each_class_and_one_budget_holds(merged):
    box = (44, 5, 56, 20)
    tiles = (LEFT, (box, 0.9, 0), ((5, 5, 20, 20), 0.1, 0)), (RIGHT, (box, 0.8, 0), (box, 0.7, 1))
    assert merged(*tiles, limit=2) == [(box, 0.9, 0), (box, 0.7, 1)]


def test_an_object_longer_than_a_tile_outlives_its_better_scored_parts(merged):
    bar, copy = ((5, 5, 75, 20), 0.3, 0), ((5, 5, 74, 20), 0.2, 0)
    short_of_the_edge, most = ((5, 5, 57, 20), 0.9, 0), ((20, 5, 75, 20), 0.5, 0)
    speck = ((90, 30, 95, 35), 0.1, 0)
    kept = merged((LEFT, short_of_the_edge), (RIGHT, speck), (WHOLE, most, bar, copy))
    assert kept == [short_of_the_edge, most, bar, speck]


def test_nms_applies_in_a_photograph_of_one_tile(merged):
    most, bar = ((20, 5, 75, 20), 0.5, 0), ((5, 5, 75, 20), 0.3, 0)
    assert merged((WHOLE, most, bar)) == [most]
