"""Felzenszwalb and Huttenlocher's merging (FH), on any graph with sorted edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from sampfx.ops.superpixels.prefetch import prefetch

GROWTH = 1.5  # Of the minimum size from one round of `coarsen` to the next.
BATCH = 192  # Edges that `_screen` takes at a time: enough to outlast a read from memory.
LINE = 64  # Bytes that one prefetch brings.
# What a root knows of its segment. scikit-image rounds the limit to float32, too.
SEGMENT = np.dtype([("size", np.uint32), ("limit", np.float32)])


class SortedGraph(NamedTuple):
    """N nodes, all connected, and E edges, lightest first.

    Indices are unsigned, which spares numba a test for negative ones at every step.
    """

    first: np.ndarray  # (E,) uint32
    second: np.ndarray  # (E,) uint32
    weights: np.ndarray  # (E,) float64
    nodes: int


def merge(graph: SortedGraph, scale: float, min_size: float) -> np.ndarray:
    """Run FH: merge by its criterion, then absorb the segments that are too small.

    Args:
        graph: It is only read, so threads may share it.
        scale: FH's k, in the unit of the weights. An edge joins two segments if, for both, it is
            lighter than the heaviest edge that built the segment plus `scale / size`.
        min_size: Segments of fewer nodes then join the neighbour behind their lightest edge.

    Returns:
        (N,) int32 labels from 0, in the order of each segment's first node.
    """
    return merge_to_sizes(graph, scale, [min_size])[0]


def merge_to_sizes(graph: SortedGraph, scale: float, min_sizes: Sequence[float]) -> np.ndarray:
    """`merge` for L minimum sizes, which share its first pass: (L, N)."""
    parent, segments = _forest(graph.nodes, 1, scale)
    refused = np.empty((2, len(graph.first)), np.uint32)
    waiting = _grow(*graph[:3], float(scale), float(max(min_sizes)), parent, segments, refused)
    labels = np.empty((len(min_sizes), graph.nodes), np.int32)
    for n, min_size in enumerate(min_sizes):
        forest = parent, segments
        if n < len(labels) - 1:  # numpy would copy records field by field
            forest = parent.copy(), segments.view(np.uint64).copy().view(SEGMENT)
        _absorb(refused[0, :waiting], refused[1, :waiting], float(min_size), *forest, labels[n])
    return labels


def coarsen(
    graph: SortedGraph, labels: np.ndarray, counts: Sequence[int], contrast: float
) -> np.ndarray:
    """Repeat FH's last step with a growing minimum size, and stop at exact numbers of segments.

    Args:
        graph: The graph on which `merge` made the labels.
        labels: (N,) int32, S segments from 0.
        counts: L numbers from 1 to S. They do not affect each other, and the results are nested.
        contrast: Behind an edge of weight w, a size counts `1 + contrast * w` times.

    Returns:
        (L, N) int32 labels from 0, in the order of each segment's first node.
    """
    falling, order = np.unique(np.negative(counts, dtype=np.int64), return_inverse=True)
    forest = _forest(labels.max() + 1, 0, 0)
    tables = _coarsen(*graph[:3], labels.view(np.uint32), -falling, float(contrast), *forest)
    return tables[order].take(labels, axis=1)


def _forest(nodes: int, size: int, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Each node its own root. numpy asks for huge pages, which numba's arrays go without."""
    record = np.array([(size, limit)], SEGMENT)
    return np.arange(nodes, dtype=np.uint32), record.repeat(nodes)


@njit(cache=True, nogil=True)
def _find(parent: np.ndarray, node: int | np.uint32) -> int:
    # Nearly all paths are this short, so the loop's branch is predictable.
    root = parent[parent[node]]
    while parent[root] != root:
        parent[root] = parent[parent[root]]
        root = parent[root]
    parent[node] = root
    return root


@njit(cache=True, nogil=True)
def _join(parent: np.ndarray, segments: np.ndarray, a: int, b: int) -> int:
    root, child = (a, b) if segments[a]["size"] >= segments[b]["size"] else (b, a)
    parent[child] = root
    segments[root]["size"] += segments[child]["size"]
    return root


@njit(cache=True, nogil=True)
def _smaller(segments: np.ndarray, a: int, b: int) -> int:
    return min(segments[a]["size"], segments[b]["size"])


@njit(cache=True, nogil=True)
def _number_trees(parent: np.ndarray, labels: np.ndarray) -> None:
    labels[:] = -1
    count = 0
    for node in range(len(parent)):
        prefetch(parent, parent[min(node + BATCH, len(parent) - 1)])
        root = _find(parent, np.uint32(node))
        if labels[root] < 0:
            labels[root] = count
            count += 1
        labels[node] = labels[root]


@njit(cache=True, nogil=True)
def _screen(
    parent: np.ndarray,
    segments: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    start: int,
    batch: np.ndarray,
) -> np.uint64:
    """Drop the next edges that plainly lie inside a segment; count the others, put in `batch`.

    A row is an ancestor of each end and the edge's index. Sorted edges lie all over the image, so
    each step up the trees is a loop of its own, which prefetches what the next one reads.
    """
    for later in range(start + 2 * BATCH, start + 3 * BATCH, LINE // 4):
        prefetch(first, later)
        prefetch(second, later)
    edges = range(np.uint64(start), np.uint64(min(start + BATCH, len(first))))
    for edge in edges:
        soon = min(edge + np.uint64(BATCH), np.uint64(len(first) - 1))
        prefetch(parent, first[soon])
        prefetch(parent, second[soon])
        prefetch(parent, parent[first[edge]])
        prefetch(parent, parent[second[edge]])
    kept = np.uint64(0)
    for edge in edges:
        here, there = first[edge], second[edge]
        a, b = parent[parent[here]], parent[parent[there]]
        parent[here], parent[there] = a, b
        batch[kept, 0], batch[kept, 1], batch[kept, 2] = a, b, edge
        kept += np.uint64(a != b)
    for n in range(kept):
        for end in range(2):
            prefetch(parent, batch[n, end])
            prefetch(segments, batch[n, end])
    return kept


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    scale: float,
    min_size: float,
    parent: np.ndarray,
    segments: np.ndarray,
    refused: np.ndarray,
) -> np.uint64:
    """Merge by FH's criterion, and count the edges put in `refused`.

    Sizes only grow, so the second pass needs only the edges refused to a small segment.
    """
    batch, waiting = np.empty((BATCH, 3), np.uint32), np.uint64(0)
    for start in range(0, len(first), BATCH):
        for edge in range(start + BATCH, start + 2 * BATCH, LINE // 8):
            prefetch(weights, edge)
        for n in range(_screen(parent, segments, first, second, start, batch)):
            a, b = _find(parent, batch[n, 0]), _find(parent, batch[n, 1])
            weight = weights[batch[n, 2]]
            if (a != b) & (weight < min(segments[a]["limit"], segments[b]["limit"])):
                root = _join(parent, segments, a, b)
                segments[root]["limit"] = weight + scale / segments[root]["size"]
            else:
                refused[0, waiting], refused[1, waiting] = a, b
                waiting += np.uint64((a != b) & (_smaller(segments, a, b) < min_size))
    return waiting


@njit(cache=True, nogil=True)
def _absorb(
    first: np.ndarray,
    second: np.ndarray,
    min_size: float,
    parent: np.ndarray,
    segments: np.ndarray,
    labels: np.ndarray,
) -> None:
    batch = np.empty((BATCH, 3), np.uint32)
    for start in range(0, len(first), BATCH):
        for n in range(_screen(parent, segments, first, second, start, batch)):
            a, b = _find(parent, batch[n, 0]), _find(parent, batch[n, 1])
            if (a != b) & (_smaller(segments, a, b) < min_size):
                _join(parent, segments, a, b)
    _number_trees(parent, labels)


@njit(cache=True, nogil=True)
def _coarsen(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    contrast: float,
    parent: np.ndarray,
    segments: np.ndarray,
) -> np.ndarray:
    count = len(parent)
    for label in labels:
        segments[label]["size"] += 1

    ends, gains = np.empty((len(first), 2), np.uint32), np.empty(len(first), np.float32)
    edges = 0
    for edge in range(len(first)):
        soon = min(edge + BATCH, len(first) - 1)
        prefetch(labels, first[soon])
        prefetch(labels, second[soon])
        a, b = labels[first[edge]], labels[second[edge]]
        ends[edges, 0], ends[edges, 1], gains[edges] = a, b, 1 + contrast * weights[edge]
        edges += a != b

    tables = np.empty((len(counts), count), np.int32)
    min_size, edge, kept = GROWTH, 0, 0
    for level in range(len(counts)):
        while count > counts[level]:
            if edge == edges:  # The next round sees only the edges still between segments.
                min_size, edges, edge, kept = min_size * GROWTH, kept, 0, 0
            a, b = _find(parent, ends[edge, 0]), _find(parent, ends[edge, 1])
            if (a != b) & (_smaller(segments, a, b) * gains[edge] < min_size):
                _join(parent, segments, a, b)
                count -= 1
            else:
                ends[kept, 0], ends[kept, 1], gains[kept] = a, b, gains[edge]
                kept += a != b
            edge += 1
        _number_trees(parent, tables[level])
    return tables
