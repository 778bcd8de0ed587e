import numpy as np

from sampfx.inference.proposals import Proposals
from sampfx.inference.views import merging
from sampfx.inference.views.merging import CUT_WEIGHT, Seen, without_copies
from sampfx.inference.views.view import View
from sampfx.structures.masks import CompactMasks

LEFT, RIGHT, WHOLE, SIZE = (0, 0, 60, 40), (40, 0, 100, 40), (0, 0, 100, 40), (40, 100)


def seen(window, *items, scale=1):
    """From a view's box, and its (box in the photograph, score, label)."""
    view, (boxes, scores, labels) = View(window), map(np.array, zip(*items, strict=True))
    masks = CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes - view.shift, *view.size)
    return Seen.of(view, scale, Proposals(masks.boxes, scores, masks, labels), SIZE)


def merged(*tiles, limit=10):
    found = merging.merged([seen(*tile) for tile in tiles])
    kept = without_copies(found, [View(tile[0]) for tile in tiles], 0.7, limit)
    assert (kept.compact.boxes == kept.boxes).all()
    return list(zip(map(tuple, kept.boxes), kept.scores, kept.labels, strict=True))


def test_a_small_mask_gives_way_to_a_closer_view_that_holds_it():
    held, beside, long = (5, 5, 20, 20), (70, 5, 80, 20), (5, 25, 55, 30)
    whole = seen(WHOLE, *((box, 0.9, 0) for box in (held, beside, long)))
    found = merging.merged([whole, seen(LEFT, ((6, 5, 20, 20), 0.5, 0), scale=2)])
    assert [*map(tuple, found.boxes)] == [beside, long, (6, 5, 20, 20)]


def test_a_piece_gives_way_to_its_whole_object_though_it_scores_higher():
    piece, whole = ((55, 5, 60, 20), 0.9, 0), ((55, 5, 90, 20), 0.6, 0)
    assert merged((LEFT, piece), (RIGHT, whole)) == [whole]


def test_a_piece_stays_demoted_if_nothing_of_its_class_sees_it_whole():
    piece, other = ((55, 5, 60, 20), 0.8, 0), ((55, 5, 90, 20), 0.6, 1)
    assert merged((LEFT, piece), (RIGHT, other)) == [other, (piece[0], 0.8 * CUT_WEIGHT, 0)]


def test_the_edge_of_the_photograph_cuts_nothing():
    corners = ((0, 0, 20, 40), 0.9, 0), ((80, 0, 100, 40), 0.8, 0)
    assert merged((LEFT, corners[0]), (RIGHT, corners[1])) == list(corners)


def test_duplicates_go_within_each_class_and_one_budget_holds():
    box = (44, 5, 56, 20)
    tiles = (LEFT, (box, 0.9, 0), ((5, 5, 20, 20), 0.1, 0)), (RIGHT, (box, 0.8, 0), (box, 0.7, 1))
    assert merged(*tiles, limit=2) == [(box, 0.9, 0), (box, 0.7, 1)]


def test_an_object_longer_than_a_tile_outlives_its_better_scored_parts():
    bar, copy = ((5, 5, 75, 20), 0.3, 0), ((5, 5, 74, 20), 0.2, 0)
    short_of_the_edge, most = ((5, 5, 57, 20), 0.9, 0), ((20, 5, 75, 20), 0.5, 0)
    speck = ((90, 30, 95, 35), 0.1, 0)
    kept = merged((LEFT, short_of_the_edge), (RIGHT, speck), (WHOLE, most, bar, copy))
    assert kept == [short_of_the_edge, most, bar, speck]


def test_nms_applies_in_a_photograph_of_one_tile():
    most, bar = ((20, 5, 75, 20), 0.5, 0), ((5, 5, 75, 20), 0.3, 0)
    assert merged((WHOLE, most, bar)) == [most]
