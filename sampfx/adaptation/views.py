"""The inputs that fine-tuning learns from: each photograph as it will be tested, and variations.

They are a fixed list, so the encoder runs once for each, whatever is trained on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sampfx.adaptation.examples import Examples
from sampfx.inference.views.planning import Look, Plan
from sampfx.inference.views.tiles import Tiles
from sampfx.inference.views.view import View, Viewer, next_scale
from sampfx.io.annotations import AnnotatedImage
from sampfx.ops.masks.mask_overlap import holding
from sampfx.structures.masks import CompactMasks

# The flip and the share of the input size, in the order in which they are added.
VARIATIONS = (("horizontal", 1.0), ("vertical", 0.75), ("diagonal", 0.57))
FLIP_CODES = {"horizontal": 1, "vertical": 0, "diagonal": -1}
# Variations are added until there are so many views.
VIEWS = 20
# An object of which a tile shows less is neither wanted nor unwanted there.
MIN_VISIBLE = 0.5


@dataclass(frozen=True)
class Input:
    """A view of a photograph, with its objects on the grid of the input.

    Attributes:
        prepared: What the test pipeline gives.
        ignored: Crowds, and the objects that an edge cuts.
    """

    prepared: dict[str, Any]
    objects: CompactMasks
    ignored: CompactMasks


@dataclass(frozen=True)
class Scaling:
    """How the adapted model will see a photograph: its input's longer side, and its zoom."""

    input_size: int
    tiles: Tiles | None
    max_scale: float

    def scale_of(self, view: View) -> float:
        return view.scale or self.input_size / max(view.size)

    def views(self, image: AnnotatedImage) -> list[View]:
        """Those that the zoom takes if it attends to the annotated objects alone."""
        size, boxes = (image.height, image.width), image.boxes[~image.crowds]
        plan, taken = Plan(size), []
        views = self.tiles.views(size) if self.tiles else [View.whole(size)]
        while views:
            for view, scale in zip(views, map(self.scale_of, views), strict=True):
                held = boxes[holding(np.array([view.box]), boxes)[1]]
                closer = next_scale(scale, self.max_scale)
                plan.add(Look(view, scale, closer, held, np.ones(len(held))))
            taken += views
            views = plan.next_views()
        return taken


def make_inputs(examples: Examples, scaling: Scaling, viewer: Viewer) -> list[Input]:
    """The plain inputs, and then variations of those with objects."""
    plain = list(_plain_inputs(examples, scaling, viewer))
    filled = [item for item in plain if len(item.objects)]
    varied = [(item, *variation) for variation in VARIATIONS for item in filled]
    return plain + [_varied(*item, viewer) for item in varied[: max(VIEWS - len(plain), 0)]]


def _plain_inputs(examples: Examples, scaling: Scaling, viewer: Viewer) -> Iterator[Input]:
    for n, image in enumerate(examples.images):
        rgb, everything = examples.pixels(n), image.masks()
        for view in scaling.views(image):
            prepared = replace(view, scale=scaling.scale_of(view)).prepared(viewer, rgb)
            cut = everything.crop(view.box)
            masks = cut.resize(*prepared["inputs"].shape[1:])
            counts = (cut.areas >= MIN_VISIBLE * everything.areas) & ~image.crowds
            wanted, ignored = counts & (masks.areas > 0), ~counts & (masks.areas > 0)
            yield Input(prepared, masks[wanted], masks[ignored])


def _varied(plain: Input, flip: str, scale: float, viewer: Viewer) -> Input:
    rgb = np.ascontiguousarray(plain.prepared["inputs"].flip(0).permute(1, 2, 0).numpy())
    prepared = viewer.prepare(cv2.flip(rgb, FLIP_CODES[flip]), scale=scale)
    objects, ignored = (
        masks.flip(flip).resize(*prepared["inputs"].shape[1:])
        for masks in (plain.objects, plain.ignored)
    )
    return Input(prepared, objects, ignored)
