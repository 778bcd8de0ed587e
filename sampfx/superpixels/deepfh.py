"""DeepFH: FH on colour distances blended with learned ones (thesis 7.1.2)."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sampfx.errors import InputError
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.io.weights import read_weights
from sampfx.ops.superpixels.pixel_graph import NEIGHBOURS
from sampfx.resources import weights_folder
from sampfx.superpixels.deepfh_network import AffinityNetwork
from sampfx.superpixels.fh import CONTRAST, SCALE, SIGMA, PerLevel, count_levels, segment_levels
from sampfx.superpixels.scene import Scene

Weights = PathLike | AffinityNetwork | None

SHIPPED_WEIGHTS = "deepfh-tiny.safetensors"
ALPHA = 0.5
# Larger images go through the network in overlapping tiles. Both are multiples of every stride.
TILE = 1024
MARGIN = 64


def deepfh_stack(
    image: ImageLike | Scene,
    counts: Sequence[int],
    *,
    alpha: PerLevel = ALPHA,
    weights: Weights = None,
    sigma: PerLevel = SIGMA,
    scales: PerLevel = SCALE,
    contrast: PerLevel = CONTRAST,
    min_sizes: PerLevel | None = None,
) -> np.ndarray:
    """Run FH on a mixture of colour distances and learned ones. This is the method "deepfh".

    The weight of an edge is `(1 - alpha) * colour distance + alpha * affinity`. The other arguments
    are those of `fh_stack`.

    Args:
        alpha: The share of the learned distance, from 0 to 1. With 0, this is exactly FH.
        weights: A checkpoint of the `DeepFH` model, or a network. The default comes with sampfx.

    Returns:
        (L, H, W) int32 label maps, each with 4-connected labels from 0.
    """
    levels = count_levels(counts, sigma, scales, contrast, min_sizes, alpha)
    scene = image if isinstance(image, Scene) else Scene(image)
    affinities = None
    if any(level["alpha"] for level in levels):
        affinities = _scene_affinities(scene, weights)
    return segment_levels(scene, levels, affinities)


def deepfh_edges(image: ImageLike | Scene, weights: Weights = None) -> np.ndarray:
    """Return DeepFH's edge map of an image, as (H, W) float32 from 0 to 1.

    Each pixel has the highest of the affinities to its four direct neighbours.
    """
    scene = image if isinstance(image, Scene) else Scene(image)
    right, down = _scene_affinities(scene, weights)[:2]
    edges = np.maximum(right, down)
    np.maximum(edges[:, 1:], right[:, :-1], out=edges[:, 1:])
    np.maximum(edges[1:], down[:-1], out=edges[1:])
    return edges


def deepfh_affinities(image: ImageLike, weights: Weights = None) -> np.ndarray:
    """The learned distances of neighbouring pixels, computed in float32 even under autocast.

    Returns:
        (4, H, W) float32 in [0, 1], high across a boundary: from each pixel to its right, lower,
        lower right and lower left neighbour, and 0 where there is none.
    """
    rgb = as_rgb(image)
    network = weights if isinstance(weights, AffinityNetwork) else load_network(weights)
    device = network.mean.device
    affinities = np.empty((len(NEIGHBOURS), *rgb.shape[:2]), np.float32)
    training = network.training
    try:
        network.eval()
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            for rows, kept_rows in _tiles(rgb.shape[0]):
                for columns, kept_columns in _tiles(rgb.shape[1]):
                    tile = torch.from_numpy(rgb[rows, columns].astype(np.float32)).to(device)
                    found = network(tile.div_(255).permute(2, 0, 1)[None])[0].cpu().numpy()
                    kept = np.s_[:, kept_rows, kept_columns]
                    affinities[:, rows, columns][kept] = found[kept]
    finally:
        network.train(training)
    if np.isnan(affinities.max()):
        raise InputError("DeepFH's network gives NaN: its training has diverged")
    return affinities


def load_network(weights: PathLike | None = None) -> AffinityNetwork:
    """Read a `DeepFH` checkpoint. Calls share the network while the file is unchanged."""
    if weights is not None and not isinstance(weights, str | os.PathLike):
        raise InputError(f"DeepFH's weights must be one path, got {weights!r}")
    path = weights_folder() / SHIPPED_WEIGHTS if weights is None else Path(weights).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint file")
    status = path.stat()
    version = status.st_mtime_ns, status.st_size, status.st_ino
    return _read_network(path.resolve(), version)


@functools.lru_cache(maxsize=4)
def _read_network(path: Path, version: tuple[int, ...]) -> AffinityNetwork:
    tensors = read_weights(path)["state_dict"]
    own = {name.removeprefix("network."): tensor for name, tensor in tensors.items()}
    try:
        network = AffinityNetwork.from_state_dict(own)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a checkpoint of DeepFH") from error
    return network.eval().requires_grad_(False)


def _scene_affinities(scene: Scene, weights: Weights) -> np.ndarray:
    """A scene remembers what a checkpoint gave. A caller's own network may have learnt since."""
    if isinstance(weights, AffinityNetwork):
        return deepfh_affinities(scene.image, weights)
    network = load_network(weights)
    key = "affinities", network
    if key not in scene.edge_maps:
        scene.edge_maps[key] = deepfh_affinities(scene.image, network)
    return scene.edge_maps[key]


def _tiles(length: int) -> list[tuple[slice, slice]]:
    """Along one axis: each tile's part of the image, and the part of the tile that is kept."""
    starts = range(0, max(length - 2 * MARGIN, 1), TILE - 2 * MARGIN)
    return [
        (
            slice(start, start + TILE),
            slice(MARGIN if start else 0, None if start == starts[-1] else TILE - MARGIN),
        )
        for start in starts
    ]
