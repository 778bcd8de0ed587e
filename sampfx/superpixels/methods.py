"""Every method behind one interface: an image and a count in, connected labels from 0 out."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.io.images import ImageLike, PathLike
from sampfx.io.images.label_maps import SUFFIXES, read_label_maps
from sampfx.ops.superpixels.regions import connected_parts, fit_count
from sampfx.ops.threads import thread_map
from sampfx.superpixels.edge_adaptive import edge_adaptive
from sampfx.superpixels.edges import edge_map
from sampfx.superpixels.fh import fh_stack
from sampfx.superpixels.grid_methods import etps, seeds, slic, watershed
from sampfx.superpixels.parameters import check_choice, check_whole, per_level
from sampfx.superpixels.scene import Scene

GRID_METHODS: dict[str, Callable[..., np.ndarray]] = {
    "slic": slic,
    "etps": etps,
    "watershed": watershed,
    "seeds": seeds,
}
GRAPH_METHODS = ("fh", "deepfh")
BASE_METHODS = (*GRAPH_METHODS, *GRID_METHODS)
METHODS = (*BASE_METHODS, *(f"ea-{name}" for name in BASE_METHODS), "folder")
TOLERANCE = 0.05


def segment(
    image: ImageLike | Scene, method: str = "deepfh", count: int = 1000, **params: Any
) -> np.ndarray:
    """Divide an image into superpixels.

    Args:
        image: A path, a PIL image, an RGB array or a `Scene`.
        method: "fh", "deepfh", "etps", "slic", "watershed" or "seeds". With "ea-" in front, it is
            that method's edge-adaptive form. "folder" reads the label maps of another program.
        count: The number of superpixels. A count above the number of pixels gives one for each
            pixel. A map from "folder" may miss the count by 5 %.
        params: The method's parameters, which `parameters(method)` lists.

    Returns:
        An (H, W) int32 label map. The labels run from 0 without gaps, and each is 4-connected.
    """
    return segment_stack(image, method, [count], **params)[0]


def segment_stack(
    image: ImageLike | Scene, method: str, counts: Sequence[int], **params: Any
) -> np.ndarray:
    """Divide an image into superpixels at several counts, sharing work between them.

    The arguments are those of `segment`. Each parameter is one value, or a list with one value for
    each count.

    Returns:
        (L, H, W) int32 label maps for L counts. The labels of each map start at 0.
    """
    check_settings(method, counts, params)
    scene = image if isinstance(image, Scene) else Scene(image)
    levels = per_level(params, len(counts))
    if method == "folder":
        pairs = zip(counts, levels, strict=True)
        return np.stack([_from_folder(scene, int(count), **own) for count, own in pairs])
    counts = [min(int(count), scene.image[..., 0].size) for count in counts]
    if method in GRAPH_METHODS:
        return _graph_method(method)(scene, counts, **params)
    if method in GRID_METHODS:
        run = _from_grid
    else:
        run = _adapted
        for own in (parameters(method) | own for own in levels):
            edge_map(scene, own["edges"], own["edge_path"])  # once, before the threads need it
    return np.stack(
        thread_map(lambda n: run(scene, method, counts[n], levels[n]), range(len(counts)))
    )


def parameters(method: str) -> dict[str, Any]:
    """Return the names of a superpixel method's parameters, with their defaults."""
    check_choice("the superpixel method", method, METHODS)
    if method.startswith("ea-"):
        return parameters(method.removeprefix("ea-")) | _defaults(edge_adaptive)
    if method in GRAPH_METHODS:
        return _defaults(_graph_method(method))
    return _defaults(_from_folder if method == "folder" else GRID_METHODS[method])


def check_settings(method: str, counts: Sequence[int], params: dict[str, Any]) -> None:
    """Refuse an unknown method or parameter, a count below 1, or a list of the wrong length."""
    known = parameters(method)
    if np.ndim(counts) != 1 or not len(counts):
        raise InputError(f"counts must be a list of at least one count, got {counts!r}")
    for count in counts:
        check_whole("a count of superpixels", count, 1)
    if unknown := [name for name in params if name not in known]:
        raise InputError(f"{method} has no parameter {unknown[0]}; it has {', '.join(known)}")
    per_level(params, len(counts))


def _defaults(function: Callable) -> dict[str, Any]:
    found = inspect.signature(function).parameters.values()
    return {item.name: item.default for item in found if item.default is not item.empty}


def _graph_method(method: str) -> Callable[..., np.ndarray]:
    if method == "deepfh":
        from sampfx.superpixels.deepfh import deepfh_stack  # imports torch

        return deepfh_stack
    return fh_stack


def _from_grid(scene: Scene, method: str, count: int, params: dict[str, Any]) -> np.ndarray:
    labels = GRID_METHODS[method](scene.image, count, **params)
    return labels if method == "etps" else fit_count(labels, scene.image, count)


def _adapted(scene: Scene, method: str, count: int, params: dict[str, Any]) -> np.ndarray:
    base = method.removeprefix("ea-")
    own = {name: params[name] for name in _defaults(edge_adaptive) if name in params}
    others = {name: value for name, value in params.items() if name not in own}

    def base_method(counts: list[int]) -> list[np.ndarray]:
        if base in GRAPH_METHODS:
            return list(_graph_method(base)(scene, counts, **others))
        return [GRID_METHODS[base](scene.image, each, **others) for each in counts]

    return edge_adaptive(scene, count, base_method, **own)


def _from_folder(
    scene: Scene, count: int, *, folder: PathLike | None = None, fit: bool = True
) -> np.ndarray:
    """The stored labels of an outside method.

    Args:
        folder: Holds a PNG or CSV map named after the image. `{count}` in it stands for the count.
        fit: Merge or split a map that misses the count by more than 5 %. If false, its labels are
            only made connected.
    """
    if folder is None:
        raise InputError("the method 'folder' needs the parameter folder: where the label maps are")
    folder = os.fspath(folder).replace("{count}", str(count))
    labels = connected_parts(scene.stored_map(folder, SUFFIXES, lambda f: read_label_maps(f)[0]))
    count = min(count, labels.size)
    if fit and abs(int(labels.max()) + 1 - count) > TOLERANCE * count:
        return fit_count(labels, scene.image, count)
    return labels
