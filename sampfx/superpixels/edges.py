"""Edge maps for edge-adaptive superpixels: (H, W) float32 in [0, 1]."""

import functools
import os
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from sampfx.errors import InputError
from sampfx.io.images import SUFFIXES, PathLike, read_strengths
from sampfx.ops.superpixels.label_overlap import boundaries
from sampfx.superpixels.parameters import check_choice
from sampfx.superpixels.scene import Scene


def edge_map(scene: Scene, source: str | np.ndarray, path: PathLike | None = None) -> np.ndarray:
    """The edges of a scene, computed once for each source.

    Args:
        scene: The image.
        source: A name in `SOURCES`, or an (H, W) map of edges or saliency in [0, 1].
        path: The model file of "forest", the folder of pictures of "folder", or other weights
            than the shipped ones for "deepfh".
    """
    if isinstance(source, np.ndarray):
        if not 0 <= source.min(initial=0) <= source.max(initial=0) <= 1:
            raise InputError(f"edges must lie in [0, 1], got {source.min()} to {source.max()}")
        return scene.checked(source).astype(np.float32)
    check_choice("edges", source, SOURCES)
    if path is None and source in ("forest", "folder"):
        raise InputError(f"edges={source!r} needs edge_path: its model file, or its pictures")
    if path is not None and source not in ("forest", "folder", "deepfh"):
        raise InputError(f"edges={source!r} reads no edge_path, got {path}")
    if (source, path) not in scene.edge_maps:
        scene.edge_maps[source, path] = SOURCES[source](scene, path).astype(np.float32)
    return scene.edge_maps[source, path]


def to_lab(image: np.ndarray) -> np.ndarray:
    """CIELAB as float32, with lightness from 0 to 100."""
    return cv2.cvtColor(image * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def colour_gradient(image: np.ndarray, sigma: float) -> np.ndarray:
    """Sobel's magnitude after a Gaussian blur, in Lab units a pixel."""
    lab = cv2.GaussianBlur(to_lab(image), (0, 0), sigma) if sigma else to_lab(image)
    squares = sum(cv2.Sobel(lab, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) ** 2 for dx in (0, 1))
    return np.sqrt(squares @ np.ones(3, np.float32))


def opencv_contrib(purpose: str) -> Any:
    """`cv2.ximgproc`, or an error that names the package that has it."""
    module = getattr(cv2, "ximgproc", None)
    if not hasattr(module, "createSuperpixelSEEDS"):
        raise InputError(
            f"{purpose} needs the package opencv-contrib-python (or opencv-contrib-python-headless)"
            " in place of opencv-python"
        )
    return module


def _relative(strength: np.ndarray) -> np.ndarray:
    """Scale by the image's strong edges, so that one threshold fits dull and vivid images."""
    return np.minimum(strength / max(float(np.percentile(strength, 99)), 1e-3), 1)


def _deepfh(scene: Scene, weights: PathLike | None) -> np.ndarray:
    from sampfx.superpixels.deepfh import deepfh_edges  # imports torch

    return _relative(deepfh_edges(scene, weights=weights))


def _sobel(scene: Scene, _: None) -> np.ndarray:
    return _relative(colour_gradient(scene.image, sigma=2))


def _canny(scene: Scene, _: None) -> np.ndarray:
    blurred = cv2.GaussianBlur(scene.image, (0, 0), 2)
    return cv2.Canny(blurred, 20, 50, L2gradient=True) > 0


def _saliency(scene: Scene, _: None) -> np.ndarray:
    """Frequency-tuned saliency (Achanta et al. 2009): the distance from the mean colour."""
    lab = cv2.GaussianBlur(to_lab(scene.image), (5, 5), 0)
    return _relative(np.linalg.norm(lab - lab.mean(axis=(0, 1), dtype=np.float64), axis=2))


def _forest(scene: Scene, model: PathLike) -> np.ndarray:
    opencv_contrib("the structured forest")
    if not os.path.isfile(model):
        raise InputError(f"{model}: no such model file for the structured forest")
    forest = _load_forest(os.fspath(model), os.stat(model).st_mtime_ns)
    height, width = scene.image.shape[:2]
    # OpenCV's feature pyramid needs a few pixels to shrink.
    padding = ((0, max(0, 32 - height)), (0, max(0, 32 - width)), (0, 0))
    padded = np.pad(scene.image, padding, "edge") * np.float32(1 / 255)
    return forest.detectEdges(padded)[:height, :width].clip(0, 1)


@functools.lru_cache(maxsize=1)
def _load_forest(model: str, _changed: int) -> Any:
    try:
        return opencv_contrib("the structured forest").createStructuredEdgeDetection(model)
    except cv2.error as error:
        raise InputError(f"{model}: not a structured forest of OpenCV's: {error.err}") from None


def _folder(scene: Scene, folder: PathLike) -> np.ndarray:
    return scene.stored_map(folder, (".png", *sorted(SUFFIXES - {".png"})), read_strengths)


def _truth(scene: Scene, _: None) -> np.ndarray:
    if scene.truth is None:
        raise InputError("edges='truth' needs the ground truth: this image came without it")
    return boundaries(scene.checked(scene.truth()))


SOURCES: dict[str, Callable[[Scene, Any], np.ndarray]] = {
    "deepfh": _deepfh,
    "sobel": _sobel,
    "canny": _canny,
    "forest": _forest,
    "saliency": _saliency,
    "folder": _folder,
    "truth": _truth,
}
