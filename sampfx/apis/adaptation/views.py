"""The inputs that the network is shown: each photograph as it will be tested, and variations.

They are a fixed list, so the encoder runs once for each, whatever is trained on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sampfx.apis.adaptation.examples import Examples
from sampfx.inference.tiling import Tiler
from sampfx.io.images import read_image
from sampfx.models.prompting import Prepare
from sampfx.structures.masks import CompactMasks

# The flip and the share of the input size, in the order in which they are added.
VARIATIONS = (("horizontal", 1.0), ("vertical", 0.75), ("diagonal", 0.57))
FLIP_CODES = {"horizontal": 1, "vertical": 0, "diagonal": -1}
# Variations are added until there are so many views.
VIEWS = 20
# An object of which a tile shows less is neither wanted nor unwanted there.
MIN_VISIBLE = 0.5


@dataclass(frozen=True)
class View:
    """A photograph or a tile, with its N objects on the grid of the input.

    Attributes:
        photo: The position among the examples.
        is_plain: Testing makes this very input.
        prepared: What the test pipeline gives.
        labels: (N,).
        ignored: Crowds, and the objects that an edge cuts.
    """

    photo: int
    is_plain: bool
    prepared: dict[str, Any]
    objects: CompactMasks
    labels: np.ndarray
    ignored: CompactMasks


def windows_of(height: int, width: int, tiler: Tiler | None) -> np.ndarray:
    """(T, 4) in the order in which a `Tiler` runs them."""
    whole = np.array([[0, 0, width, height]])
    tiles = whole if tiler is None else tiler.windows(height, width)
    return tiles if len(tiles) == 1 else np.vstack([tiles, whole])


def make_views(
    examples: Examples, input_size: int, tiler: Tiler | None, prepare: Prepare
) -> list[View]:
    """The plain views in the order of `windows_of`, and then variations of those with objects."""
    plain = list(_plain_views(examples, input_size, tiler, prepare))
    filled = [view for view in plain if len(view.objects)]
    varied = [(view, *variation) for variation in VARIATIONS for view in filled]
    return plain + [_varied(*item, prepare) for item in varied[: max(VIEWS - len(plain), 0)]]


def _plain_views(
    examples: Examples, input_size: int, tiler: Tiler | None, prepare: Prepare
) -> Iterator[View]:
    for n, (image, path) in enumerate(zip(examples.images, examples.paths, strict=True)):
        rgb, labels = read_image(path, (image.height, image.width)), examples.labels(image)
        everything = image.masks()
        for window in windows_of(image.height, image.width, tiler):
            pixels = np.ascontiguousarray(rgb[window[1] : window[3], window[0] : window[2]])
            prepared = prepare(pixels, scale=input_size / max(pixels.shape[:2]))
            cut = everything.crop(window)
            masks = cut.resize(*prepared["inputs"].shape[1:])
            counts = (cut.areas >= MIN_VISIBLE * everything.areas) & ~image.crowds
            wanted, ignored = counts & (masks.areas > 0), ~counts & (masks.areas > 0)
            yield View(n, True, prepared, masks[wanted], labels[wanted], masks[ignored])


def _varied(view: View, flip: str, scale: float, prepare: Prepare) -> View:
    rgb = np.ascontiguousarray(view.prepared["inputs"].flip(0).permute(1, 2, 0).numpy())
    prepared = prepare(cv2.flip(rgb, FLIP_CODES[flip]), scale=scale)
    objects, ignored = (
        masks.flip(flip).resize(*prepared["inputs"].shape[1:])
        for masks in (view.objects, view.ignored)
    )
    return replace(view, is_plain=False, prepared=prepared, objects=objects, ignored=ignored)
