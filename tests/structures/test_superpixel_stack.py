"""The kernels of priors, neighbours and the bilateral step, each beside a slow twin."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage, special

from sampfx.errors import InputError
from sampfx.ops.superpixels.superpixel_graph import bilateral_step, link_candidates
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import Candidates, SuperpixelStack

SIZE = 70, 45


@pytest.fixture(params=range(4))
def scene(request):
    random = np.random.default_rng(request.param)
    pixels = np.indices(SIZE).transpose(1, 2, 0)[:, :, None]
    seeds = [random.uniform(0, SIZE, (count, 2)) for count in (60, 9)]
    maps = [((pixels - points) ** 2).sum(3).argmin(2) for points in seeds]
    maps = [np.unique(labels, return_inverse=True)[1].reshape(SIZE) for labels in maps]
    rgb = random.integers(0, 256, (*SIZE, 3), dtype=np.uint8)
    corners = random.uniform(-30, 60, (12, 2))
    scene = SimpleNamespace(
        random=random,
        rgb=rgb,
        stack=SuperpixelStack(np.stack(maps), rgb),
        windows=np.hstack([corners, corners + random.uniform(0.2, 70, (12, 2))]),
        levels=random.integers(0, 2, 12),
        grids=random.normal(size=(12, 5, 3 + request.param)).astype(np.float32),
    )
    scene.masks = SoftMasks.of(scene.windows, scene.levels, scene.grids)
    scene.found = scene.stack.candidates(scene.masks)
    return scene


def stretch(grid, window):
    """The grid at every pixel, and NaN outside the window."""
    low, high = window[1::-1, None, None], window[:1:-1, None, None]
    shares = (np.indices(SIZE) + 0.5 - low) / (high - low)
    places = shares * np.reshape(grid.shape, (2, 1, 1)) - 0.5
    values = ndimage.map_coordinates(grid, places, order=1, mode="nearest")
    return np.where(((shares >= 0) & (shares < 1)).all(0), values, np.nan)


def adjacency(stack):
    lengths = np.zeros((len(stack), len(stack)), int)
    for labels in stack.labels:
        np.add.at(lengths, (labels[1:], labels[:-1]), 1)
        np.add.at(lengths, (labels[:, 1:], labels[:, :-1]), 1)
    np.fill_diagonal(lengths, 0)
    return lengths + lengths.T


def test_areas_boxes_and_colours(scene):
    for index in range(len(scene.stack)):
        _, rows, columns = np.nonzero(scene.stack.labels == index)
        assert scene.stack.areas[index] == len(rows)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert scene.stack.boxes[index].tolist() == box
        assert scene.stack.colours[index] == pytest.approx(scene.rgb[rows, columns].mean(0) / 255)


def test_neighbours_and_their_shared_lengths(scene):
    starts, others, lengths = scene.stack.graph
    found = np.zeros((len(scene.stack),) * 2, int)
    np.add.at(found, (np.repeat(np.arange(len(found)), np.diff(starts)), others), lengths)
    assert np.array_equal(found, adjacency(scene.stack))
    assert len(others) == np.count_nonzero(found)


def test_a_prior_is_the_mean_over_the_part_inside_the_window(scene):
    for n, window in enumerate(scene.windows):
        p = special.expit(scene.grids[n])
        values = np.stack([stretch(grid, window) for grid in (p, 4 * p * (1 - p))], -1)
        labels = np.where(np.isnan(values[..., 0]), -1, scene.stack.labels[scene.levels[n]])
        own = np.flatnonzero(scene.found.window_indices == n)
        assert sorted(scene.found.members[own]) == sorted(set(labels.ravel()) - {-1})
        for p in own:
            inside = values[labels == scene.found.members[p]]
            assert scene.found.inside[p] == len(inside)
            assert scene.found.priors[p] == pytest.approx(inside.mean(0), abs=1e-4)


def test_overlaps_count_whole_superpixels(scene):
    dense = scene.random.random((3, *SIZE)) < [[[0.3]], [[0.002]], [[0]]]
    index = scene.random.integers(0, 3, 12)

    found = scene.stack.overlaps(scene.found, scene.levels, CompactMasks.from_dense(dense), index)

    pairs = zip(scene.found.window_indices, scene.found.members, strict=True)
    assert found.tolist() == [((scene.stack.labels == s) & dense[index[n]]).sum() for n, s in pairs]


def test_each_pixel_is_pasted_with_the_threshold_of_its_superpixel(scene):
    some = scene.found.keep(scene.random.random(len(scene.found.members)) < 0.6)
    thresholds = scene.random.normal(size=len(some.members))

    masks = scene.stack.paste(scene.masks, some, thresholds)

    for n, mask in enumerate(masks.to_dense()):
        limits = np.zeros(len(scene.stack))
        limits[some.members[some.window_indices == n]] = thresholds[some.window_indices == n]
        margins = stretch(scene.grids[n], scene.windows[n])
        margins -= limits[scene.stack.labels[scene.levels[n]]]
        assert ((mask == (margins > 0)) | (np.abs(margins) < 1e-4)).all()


def test_links_join_the_adjacent_candidates_of_one_mask(scene):
    found, (starts, others, _) = scene.found, scene.stack.graph

    first, second, edges = link_candidates(found.offsets, found.members, starts, others)

    adjacent = adjacency(scene.stack)[np.ix_(found.members, found.members)] > 0
    expected = np.argwhere(adjacent & (found.window_indices[:, None] == found.window_indices))
    assert sorted(zip(first, second, strict=True)) == [tuple(pair) for pair in expected]
    assert np.array_equal(others[edges], found.members[second])


def test_the_bilateral_step_changes_only_ambiguous_scores(scene):
    found, stack = scene.found, scene.stack
    scores = scene.random.random(len(found.members)).astype(np.float32)
    lists = found.offsets, found.members, stack.graph.starts, stack.graph.others

    filtered = bilateral_step(scores, *lists, stack.colours, 0.25, 0.4, 0.08)

    one_hop = (adjacency(stack) > 0) | np.eye(len(stack), dtype=bool)
    distances = np.linalg.norm(stack.colours[:, None] - stack.colours, axis=2)
    weights = (one_hop @ one_hop) * np.exp(-(distances**2) / (2 * 0.08**2))
    table = np.zeros((12, len(stack)))
    table[found.window_indices, found.members] = scores
    means = (table @ weights / weights.sum(0))[found.window_indices, found.members]
    expected = np.where((scores > 0.25) & (scores <= 0.4), means, scores)
    assert filtered == pytest.approx(expected, abs=1e-5)


def test_a_window_on_a_missing_map_is_refused(scene):
    with pytest.raises(InputError, match="one of the 2 maps"):
        scene.stack.candidates(SoftMasks.of(scene.windows, scene.levels + 2, scene.grids))


@pytest.mark.parametrize("sizes", [[], [0, 0], [9], [0, 3, 0, 7, 1, 1, 4, 0]])
@pytest.mark.parametrize("size", [1, 4, 100])
def test_chunks_hold_every_window_whole_and_in_order(sizes, size):
    members = np.arange(sum(sizes))
    parts = Candidates(np.cumsum([0, *sizes]), members, members[:, None], members).chunks(size)

    assert np.concatenate([np.diff(part.offsets) for part in parts]).tolist() == sizes
    assert np.array_equal(np.concatenate([part.members for part in parts]), members)
    assert not any(part.offsets[0] for part in parts)
    assert all(len(part.members) < size + max([1, *sizes]) for part in parts)
