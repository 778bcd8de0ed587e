"""Edge-adaptive superpixels (thesis chapter 6): small where edges are dense, large elsewhere."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from sampfx.io.images import PathLike
from sampfx.ops.superpixels.regions import connected_parts, fit_count
from sampfx.superpixels.edges import edge_map
from sampfx.superpixels.parameters import check_choice, check_number, check_whole
from sampfx.superpixels.scene import Scene

DENSITY_BINS = 1024


def edge_adaptive(
    scene: Scene,
    count: int,
    base_method: Callable[[list[int]], list[np.ndarray]],
    *,
    edges: str | np.ndarray = "deepfh",
    edge_path: PathLike | None = None,
    threshold: float = 0.05,
    density_sigma: float = 2,
    clusters: int = 3,
    coarsest: float = 0.4,
    growth: float = 2,
    surplus: float = 3,
    combine: str = "join",
    merge_order: str = "absolute",
) -> np.ndarray:
    """Make superpixels that are small where edges are dense, and large elsewhere.

    The pixels are clustered by edge density. Each cluster is segmented at a resolution of its own,
    and the result is merged down to the count. The keyword arguments are the parameters of the
    "ea-" methods.

    Args:
        scene: The image.
        count: The number of superpixels, from 1 to H * W.
        base_method: A function that returns a label map of the whole image for each of some counts.
        edges: The edge detector: "deepfh", "sobel", "canny", "saliency", "forest", "folder" or
            "truth". Or an (H, W) edge map with values from 0 to 1.
        edge_path: The model file for "forest", the folder of edge maps for "folder", or other
            weights for "deepfh".
        threshold: Only edges that are stronger than this count. It is the thesis' tau.
        density_sigma: The width in pixels of the Gaussian that blurs the edges into a density.
        clusters: The most clusters, and so resolutions. It is the thesis' k.
        coarsest: The lowest resolution, as a share of the count. It is the thesis' n1 / n.
        growth: Above 1, the superpixels gather in the densest cluster. Below 1, they spread over
            the clusters. It is the thesis' b.
        surplus: The combined map has this many times the count, with the surplus in the denser
            clusters. Merging by colour then decides which boundaries stay. The thesis uses 1.
        combine: "join" cuts the maps along the clusters' borders. "overlay" lays whole superpixels
            of the finer maps over the coarser ones.
        merge_order: The smallest superpixels are merged first. "absolute" compares their areas, and
            "relative" their areas relative to those that are usual in their cluster.

    Returns:
        An (H, W) int32 label map with exactly `count` connected labels from 0.
    """
    check_number("threshold", threshold, 0, 1)
    check_number("density_sigma", density_sigma, 0.1, 1000)
    check_whole("clusters", clusters, 1, 32)
    check_number("coarsest", coarsest, 0, 1)
    check_number("growth", growth, 1e-6, 1e6)
    check_number("surplus", surplus, 1, 1e6)
    check_choice("combine", combine, ("join", "overlay"))
    check_choice("merge_order", merge_order, ("absolute", "relative"))

    strong = (edge_map(scene, edges, edge_path) > threshold).astype(np.float32)
    density = cv2.GaussianBlur(strong, (0, 0), density_sigma)
    cluster, means, shares = cluster_density(density, int(clusters))
    wanted = cluster_counts(surplus * count, coarsest * count, means, shares, growth)
    counts = np.rint(wanted).clip(1, cluster.size).astype(int)
    labels = combine_maps(base_method(counts.tolist()), cluster, overlay=combine == "overlay")
    weights = counts[cluster] if merge_order == "relative" else None
    return fit_count(labels, scene.image, count, weights)


def cluster_density(density: np.ndarray, clusters: int) -> tuple[np.ndarray, ...]:
    """k-means on the histogram of an (H, W) density, from evenly spaced centres.

    Returns:
        The (H, W) cluster of each pixel, and the (K,) mean density and share of the pixels of each
        cluster, sparsest first. Empty clusters are dropped: an even density gives one.
    """
    low = float(density.min())
    width = max(float(density.max()) - low, 1e-2) / (DENSITY_BINS - 1)
    bins = ((density - low) / width + 0.5).astype(np.intp)
    pixels = np.bincount(bins.ravel())
    filled = np.flatnonzero(pixels)
    values, pixels = low + filled * width, pixels[filled]
    means = values[0] + (values[-1] - values[0]) * (np.arange(clusters) + 0.5) / clusters
    for _ in range(DENSITY_BINS):
        nearest = np.searchsorted((means[1:] + means[:-1]) / 2, values)
        member = np.unique(nearest, return_inverse=True)[1]
        sizes = np.bincount(member, pixels)
        previous, means = means, np.bincount(member, pixels * values) / sizes
        if np.array_equal(previous, means):
            break
    table = np.zeros(filled[-1] + 1, np.uint8)
    table[filled] = member
    return table[bins], means, sizes / density.size


def cluster_counts(
    count: float, coarsest: float, means: np.ndarray, shares: np.ndarray, growth: float
) -> np.ndarray:
    """For each cluster, the count of a whole image at its resolution (equations 6.1 to 6.5)."""
    if len(means) == 1:
        return np.array([count], float)
    position = (means - means[0]) / (means[-1] - means[0])
    # Either branch of equation 6.3 over w(k); `position` itself is the limit at a growth of 1.
    weights = position if growth == 1 else np.expm1(position * math.log(growth)) / (growth - 1)
    return coarsest + (count - coarsest) * weights / (shares @ weights)


def combine_maps(maps: list[np.ndarray], cluster: np.ndarray, overlay: bool) -> np.ndarray:
    """One map from K, coarsest first. With `overlay`, all that touches a cluster is taken."""
    combined = maps[0].astype(np.int64) * len(maps)
    for index in range(1, len(maps)):
        labels, own = maps[index], cluster == index
        if overlay:
            labels = connected_parts(labels)
            own = np.isin(labels, labels[own], kind="table")
        combined[own] = labels[own].astype(np.int64) * len(maps) + index
    return combined
