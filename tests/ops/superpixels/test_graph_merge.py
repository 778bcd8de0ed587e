import numpy as np
import pytest

from sampfx.ops.superpixels.graph_merge import (
    BATCH,
    GROWTH,
    SortedGraph,
    coarsen,
    merge,
    merge_to_sizes,
)
from sampfx.ops.superpixels.pixel_graph import sort_edges


def random_graph(seed, nodes=None):
    """A chain, so that it is connected, with random further edges and many equal weights."""
    rng = np.random.default_rng(seed)
    nodes = nodes or int(rng.integers(2, 80))
    ends = np.r_[np.c_[: nodes - 1, 1:nodes], rng.integers(nodes, size=(2 * nodes, 2))]
    first, second = rng.permutation(ends).astype(np.uint32).T.copy()
    return SortedGraph(first, second, np.sort(rng.integers(32, size=len(ends))) / 32, nodes)


def numbered(labels):
    order = {}
    return [order.setdefault(label, len(order)) for label in labels.tolist()]


def slow_merge(graph, scale, min_size):
    labels, internal = np.arange(graph.nodes), np.zeros(graph.nodes)
    for second_pass in (False, True):
        for first, second, weight in zip(*graph[:3], strict=True):
            ends = labels[[first, second]]
            sizes = np.bincount(labels)[ends]
            fits = weight < (internal[ends] + scale / sizes).min()
            if ends[0] != ends[1] and (sizes.min() < min_size if second_pass else fits):
                labels[labels == ends[1]], internal[ends[0]] = ends[0], weight
    return numbered(labels)


def slow_coarsen(graph, labels, count, contrast):
    labels, min_size = labels.copy(), GROWTH
    while True:
        for first, second, weight in zip(*graph[:3], strict=True):
            if len(set(labels)) == count:
                return numbered(labels)
            ends = labels[[first, second]]
            if np.bincount(labels)[ends].min() * (1 + contrast * weight) < min_size:
                labels[labels == ends[1]] = ends[0]
        min_size *= GROWTH


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("scale", "min_size"), [(0, 0), (0.25, 1), (0.125, 4), (0, 500), (9, 0)])
def test_merge_equals_the_slow_algorithm(seed, scale, min_size):
    graph = random_graph(seed)
    assert merge(graph, scale, min_size).tolist() == slow_merge(graph, scale, min_size)


@pytest.mark.parametrize("scale", [0.01, 0.25])
def test_merge_over_several_batches(scale):
    graph = random_graph(0, BATCH)
    assert merge(graph, scale, 6).tolist() == slow_merge(graph, scale, 6)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("contrast", [0, 8])
def test_coarsen_equals_the_slow_algorithm_for_counts_in_any_order(seed, contrast):
    graph = random_graph(seed)
    labels = merge(graph, 0.05, 0)
    most = labels.max() + 1
    counts = [(most + 1) // 2, 1, most, (most + 3) // 4, 1]
    expected = [slow_coarsen(graph, labels, count, contrast) for count in counts]
    assert coarsen(graph, labels, counts, contrast).tolist() == expected


def test_minimum_sizes_that_share_a_first_pass_give_what_each_gives_alone():
    graph, min_sizes = sort_edges(np.random.default_rng(0).random((4, 50, 60))), [30, 0, 90, 4]
    together = merge_to_sizes(graph, 0.3, min_sizes)

    assert len({labels.max() for labels in together}) == len(min_sizes)
    assert np.array_equal(together, [merge(graph, 0.3, size) for size in min_sizes])
