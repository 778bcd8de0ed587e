"""FH superpixels (Felzenszwalb and Huttenlocher), from its own parameters or for a count."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.io.images import ImageLike, as_rgb
from sampfx.ops.superpixels.graph_merge import SortedGraph, coarsen, merge, merge_to_sizes
from sampfx.ops.superpixels.pixel_graph import colour_distances, sort_edges
from sampfx.ops.superpixels.regions import connected_parts, fit_count
from sampfx.ops.threads import thread_map
from sampfx.superpixels.parameters import check_number, check_whole, per_level
from sampfx.superpixels.scene import Scene

PerLevel = float | Sequence[float]

# DeepFH shares these defaults, so that alpha = 0 turns it into FH.
SIGMA = 0.6
SCALE = 20.0
CONTRAST = 20.0

LIMITS = {"sigma": 1e3, "alpha": 1.0, "contrast": 1e6}
# The FH run that a count starts from: a share of the scale, and a minimum size. The later ones
# serve images in which the earlier ones leave too few segments to choose from.
STARTS = ((1.0, 4), (1 / 4, 2), (1 / 32, 1))
SURPLUS = 1.25


def felzenszwalb(
    image: ImageLike,
    scale: float = 1,
    sigma: float = 0.8,
    min_size: int = 20,
    *,
    channel_axis: int | None = -1,
) -> np.ndarray:
    """FH on eight neighbours, with scikit-image's arguments and labels.

    Only the order of equal edges differs: it is fixed here, and up to numpy's sort there.

    Args:
        image: A path, a PIL image or an array. Alpha is ignored; a grey array is one channel.
        scale: FH's k, for colours from 0 to 255. Higher means larger segments.
        sigma: Width of the Gaussian that smooths the image first.
        min_size: The fewest pixels in a segment.
        channel_axis: Of an array with three axes.

    Returns:
        (H, W) int32 from 0, in the order of first pixels. Segments are 8-connected.
    """
    if isinstance(image, np.ndarray) and image.ndim == 3:
        if channel_axis is None or channel_axis not in range(-3, 3):
            raise InputError(f"channel_axis is {channel_axis} for an image of shape {image.shape}")
        image = np.moveaxis(image, channel_axis, -1)
    return felzenszwalb_stack(image, [scale], [min_size], [sigma])[0]


def felzenszwalb_stack(
    image: ImageLike, scales: Sequence[float], min_sizes: PerLevel, sigma: PerLevel = 0.8
) -> np.ndarray:
    """Run `felzenszwalb` for L scales, and return (L, H, W) label maps.

    `min_sizes` and `sigma` are each one value, or a list with one for each scale. This is faster
    than separate calls, because the edges are sorted only once for each distinct sigma.
    """
    levels = _levels("scales", scales, scales=scales, min_sizes=min_sizes, sigma=sigma)
    colours = _colours(image)
    maps = np.empty((len(levels), *colours.shape[:2]), np.int32)
    for (smoothing,), members in _groups(levels, range(len(levels)), "sigma"):
        graph = sort_edges(colour_distances(colours, smoothing, 4))
        _run_levels(graph, levels, members, maps)
    return maps


def felzenszwalb_graph(weights: np.ndarray, scale: float, min_size: int = 20) -> np.ndarray:
    """FH on edge weights of your own.

    Args:
        weights: (2, H, W) from each pixel to its right and lower neighbour, or (4, H, W) with the
            lower right and lower left one too. Finite and not negative, also where unused.
        scale: FH's k, in the unit of the weights.
        min_size: The fewest pixels in a segment.

    Returns:
        (H, W) int32 from 0.
    """
    check_number("scale", scale, 0)
    check_number("min_size", min_size, 0)
    weights = np.array(weights, np.float64, order="C")
    if weights.ndim != 3 or len(weights) not in (2, 4) or not weights.size:
        raise InputError(f"edge weights must be (2, H, W) or (4, H, W), got {weights.shape}")
    if not 0 <= weights.min() <= weights.max() < np.inf:
        raise InputError(
            f"edge weights must be finite and not negative, got {weights.min()} to {weights.max()}"
        )
    return merge(sort_edges(weights), scale, min_size).reshape(weights.shape[1:])


def fh_stack(
    image: ImageLike | Scene,
    counts: Sequence[int],
    *,
    sigma: PerLevel = SIGMA,
    scales: PerLevel = SCALE,
    contrast: PerLevel = CONTRAST,
    min_sizes: PerLevel | None = None,
) -> np.ndarray:
    """Run FH for exact numbers of superpixels. This is the method "fh".

    FH runs once, with four neighbours for each pixel. Its minimum size then grows until each count
    is reached. Counts with equal parameters share that work, and their maps are nested. Each
    parameter is one value, or a list with one value for each count.

    Args:
        image: A path, a PIL image or an RGB array.
        counts: L numbers of superpixels. A count above the number of pixels gives one for each
            pixel.
        sigma: The width of the Gaussian that smooths the image first.
        scales: FH's k, for colours from 0 to 255. A higher value leaves plain areas in fewer
            pieces. It is lowered automatically if it would leave too few superpixels.
        contrast: How much longer a small superpixel lasts behind a strong edge. 0 is FH's own rule.
        min_sizes: If given, FH runs as in the papers instead, with eight neighbours and these
            minimum sizes. The segments are then split into 4-connected parts, and the counts are
            ignored.

    Returns:
        (L, H, W) int32 label maps, each with 4-connected labels from 0.
    """
    levels = count_levels(counts, sigma, scales, contrast, min_sizes, alpha=0.0)
    return segment_levels(image if isinstance(image, Scene) else Scene(image), levels)


def count_levels(
    counts: Sequence[int],
    sigma: PerLevel,
    scales: PerLevel,
    contrast: PerLevel,
    min_sizes: PerLevel | None,
    alpha: PerLevel,
) -> list[dict[str, Any]]:
    """Check the parameters of `fh_stack` and DeepFH's alpha, and give one dict for each count."""
    params: dict[str, Any] = {"sigma": sigma, "scales": scales, "contrast": contrast}
    if min_sizes is not None:
        params["min_sizes"] = min_sizes
    levels = _levels("counts", counts, count=counts, alpha=alpha, **params)
    for level in levels:
        check_whole("a count of superpixels", level["count"], 1)
    return levels


def segment_levels(
    scene: Scene, levels: list[dict[str, Any]], affinities: np.ndarray | None = None
) -> np.ndarray:
    """Segment with the weights `(1 - alpha) * colour distance + alpha * affinity`.

    Args:
        levels: From `count_levels`.
        affinities: (4, H, W) in [0, 1], laid out as edge weights are. Needed if an alpha is not 0.
    """
    image, explicit = scene.image, "min_sizes" in levels[0]
    maps = np.empty((len(levels), *image.shape[:2]), np.int32)
    for (sigma, alpha), members in _groups(levels, range(len(levels)), "sigma", "alpha"):
        graph = _blended_graph(scene, sigma, 4 if explicit else 2, alpha, affinities)
        if explicit:
            _run_levels(graph, levels, members, maps)
        else:
            _reach_counts(graph, image, levels, members, maps)
    return np.stack(thread_map(connected_parts, maps)) if explicit else maps


def _blended_graph(
    scene: Scene, sigma: float, directions: int, alpha: float, affinities: np.ndarray | None
) -> SortedGraph:
    weights = colour_distances(scene.image, sigma, directions)
    if alpha and affinities is not None:
        weights *= 1 - alpha
        weights += alpha * affinities[:directions]
    return sort_edges(weights)


def _run_levels(
    graph: SortedGraph, levels: list[dict], members: list[int], maps: np.ndarray
) -> None:
    def run(group: tuple[tuple, list[int]]) -> None:
        (scale,), indices = group
        labels = merge_to_sizes(graph, scale / 255, [levels[n]["min_sizes"] for n in indices])
        maps[indices] = labels.reshape(-1, *maps.shape[1:])

    thread_map(run, _groups(levels, members, "scales"))


def _reach_counts(
    graph: SortedGraph, image: np.ndarray, levels: list[dict], members: list[int], maps: np.ndarray
) -> None:
    def run(group: tuple[tuple, list[int]]) -> None:
        (scale, contrast), indices = group
        waiting = {n: min(int(levels[n]["count"]), graph.nodes) for n in indices}
        for start, (share, min_size) in enumerate(STARTS, 1):
            labels = merge(graph, share * scale / 255, min_size)
            most = (labels.max() + 1) / (SURPLUS if start < len(STARTS) else 1)
            if ready := [n for n, count in waiting.items() if count <= most]:
                found = coarsen(graph, labels, [waiting.pop(n) for n in ready], contrast)
                maps[ready] = found.reshape(-1, *maps.shape[1:])
            if not waiting:
                return
        # FH never divides an area of one colour.
        for n, count in waiting.items():
            maps[n] = fit_count(labels.reshape(maps.shape[1:]), image, count)

    thread_map(run, _groups(levels, members, "scales", "contrast"))


def _levels(name: str, leading: Sequence[float], **params: Any) -> list[dict[str, Any]]:
    if np.ndim(leading) != 1 or not len(leading):
        raise InputError(f"{name} must be a list of at least one number, got {leading!r}")
    listed = {key: list(value) if np.ndim(value) else value for key, value in params.items()}
    levels = per_level(listed, len(leading))
    for level in levels:
        for key, value in level.items():
            if key != "count":
                check_number(key, value, 0, LIMITS.get(key, np.inf))
    return levels


def _groups(
    levels: list[dict], members: Sequence[int], *keys: str
) -> Iterator[tuple[tuple, list[int]]]:
    """The members that agree in the given parameters, with those values."""
    groups: dict[tuple, list[int]] = {}
    for n in members:
        groups.setdefault(tuple(levels[n][key] for key in keys), []).append(n)
    return iter(groups.items())


def _colours(image: ImageLike) -> np.ndarray:
    """(H, W, C) as scikit-image would read it: one channel for grey, at the array's precision."""
    rgb = as_rgb(image)
    if not isinstance(image, np.ndarray):
        return rgb
    pixels = np.atleast_3d(image)
    channels = 3 if pixels.shape[2] >= 3 else 1
    if image.dtype != np.uint8:
        precise = pixels[..., :channels] / np.float64(65535 if image.dtype.kind == "u" else 1)
        # Eight-bit values in a wider type must not differ from uint8 by their rounding.
        if np.abs(precise * 255 - rgb[..., :channels]).max() > 1e-3:
            return precise
    return rgb[..., :channels]
