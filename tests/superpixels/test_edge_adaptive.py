import numpy as np
import pytest

from sampfx.ops.superpixels.regions import connected_parts
from sampfx.superpixels import Scene, segment
from sampfx.superpixels.edge_adaptive import (
    cluster_counts,
    cluster_density,
    combine_maps,
    edge_adaptive,
)

MEANS, SHARES = np.array([0.1, 0.2, 0.5]), np.array([0.5, 0.3, 0.2])


@pytest.mark.parametrize("growth", [0.75, 2])
def test_counts_follow_the_thesis(growth):
    weights = np.abs(growth ** ((MEANS - 0.1) / 0.4) - 1) / abs(growth - 1)
    finest = (200 * (SHARES * (1 - weights)).sum() - 1000) / -(SHARES * weights).sum()
    counts = cluster_counts(1000, 200, MEANS, SHARES, growth)
    assert counts == pytest.approx(200 + (finest - 200) * weights)
    assert counts @ SHARES == pytest.approx(1000)


def test_growth_of_one_is_the_linear_limit():
    near = cluster_counts(1000, 200, MEANS, SHARES, 1.00001)
    assert cluster_counts(1000, 200, MEANS, SHARES, 1) == pytest.approx(near, rel=1e-4)


def test_clusters_are_a_fixed_point_of_k_means():
    density = np.random.default_rng(0).beta(0.5, 3, (60, 70))
    cluster, means, shares = cluster_density(density, 4)
    assert means == pytest.approx([density[cluster == k].mean() for k in range(4)], abs=1e-3)
    assert shares == pytest.approx([(cluster == k).mean() for k in range(4)])
    assert (np.abs(density[..., None] - means).argmin(2) == cluster).mean() > 0.995


def test_even_density_is_one_cluster_with_the_whole_count():
    cluster, means, shares = cluster_density(np.full((5, 5), 0.3), 3)
    assert not cluster.any()
    assert cluster_counts(90, 9, means, shares, 2).tolist() == [90]


def test_joining_cuts_superpixels_and_overlay_keeps_the_finer_whole():
    maps = [np.array([[0, 0, 0, 0, 0, 0]]), np.array([[0, 0, 1, 1, 2, 2]])]
    cluster = np.array([[0, 0, 0, 1, 1, 1]])
    assert connected_parts(combine_maps(maps, cluster, False)).tolist() == [[0, 0, 0, 1, 2, 2]]
    assert connected_parts(combine_maps(maps, cluster, True)).tolist() == [[0, 0, 1, 1, 2, 2]]


@pytest.mark.parametrize("combine", ["join", "overlay"])
def test_superpixels_gather_at_edges_and_more_so_by_relative_size(combine):
    image = np.random.default_rng(0).integers(100, 110, (80, 160, 3), np.uint8)
    edges = np.zeros((80, 160))
    edges[::3, :80] = 1
    dense = {}
    for order in ("absolute", "relative"):
        options = {"edges": edges, "coarsest": 0.2, "combine": combine, "merge_order": order}
        labels = segment(image, "ea-etps", 200, **options)
        dense[order] = len(np.unique(labels[:, :80]))
        assert labels.max() == 199
        assert dense[order] > 3 * len(np.unique(labels[:, 80:]))
    assert dense["relative"] > dense["absolute"]


def test_the_surplus_goes_to_the_dense_cluster_and_is_merged_away():
    scene = Scene(np.random.default_rng(0).integers(0, 256, (40, 80, 3), np.uint8))
    edges = np.zeros((40, 80))
    edges[:, :40] = 1
    asked = []

    def base_method(counts):
        asked.append(counts)
        return [segment(scene, "etps", count) for count in counts]

    for surplus in (1, 3):
        options = {"edges": edges, "clusters": 2, "coarsest": 0.4, "surplus": surplus}
        assert edge_adaptive(scene, 50, base_method, **options).max() == 49
    assert asked == [[20, 80], [20, 280]]
