"""A view is a box of the photograph at a scale. Closer views lie on one grid for each scale.

A scale is the input's pixels for each of the photograph's. Those of closer views are powers of two.
Shapes: N boxes, xyxy in the photograph's pixels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np

from sampfx.inference.candidates import Candidates
from sampfx.io.images import PathLike
from sampfx.ops.boxes import centres, sides
from sampfx.structures.frame import Size
from sampfx.structures.tiles import TileGrid

# A closer view's side in pixels of the input: one that enlarges the photograph, and one that does
# not. The latter is larger, since it must also hold objects that the whole view saw much reduced.
ENLARGING_SIDE, SIDE = 448, 672
# Of the model's budget, a closer view gets its share of so many pixels of input.
BUDGET_PIXELS = 1000**2
# An object is too small to see well if its longer side has fewer pixels of the input.
SMALL = 40
# A closer view enlarges by at least this, or it is not worth its encoding.
MIN_STEP = 1.4
# A mask this near to a view's edge, as a share of the view's side, may go on beyond it.
EDGE_MARGIN = 0.005
# A whole photograph is first averaged down to within this side. A model's own resizing would skip
# pixels, and most detectors return dense masks of their image's size.
MAX_SIDE = 2048

# The host's work on one input, which may run on any thread.
Job = Callable[[], Candidates]


class Viewer(Protocol):
    """A model with its resizing. It takes at most `batch_size` views at once."""

    @property
    def batch_size(self) -> int: ...

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> Any:
        """The input for an (H, W, 3) image: at the model's size, or enlarged by `scale`."""

    def start(self, batch: Sequence[Any], share: float = 1.0) -> Sequence[Job]:
        """Run the network on inputs, with a share of its usual budget, which may exceed 1."""


@dataclass(frozen=True)
class View:
    """A box of the photograph, xyxy.

    Attributes:
        scale: Without one, the model resizes the box as it would a photograph.
        share: Of the model's budget.
    """

    box: tuple[int, ...]
    scale: float | None = None
    share: float = 1.0

    @classmethod
    def whole(cls, size: Size) -> "View":
        return cls((0, 0, size[1], size[0]))

    @property
    def size(self) -> Size:
        return self.box[3] - self.box[1], self.box[2] - self.box[0]

    @property
    def shift(self) -> np.ndarray:
        """(4,) from the view's pixels to the photograph's."""
        return np.array(self.box[:2] * 2)

    def cuts(self, boxes: np.ndarray, size: Size) -> np.ndarray:
        """(N,) whether each touches an edge of the view that is no edge of the photograph."""
        window = np.array(self.box)
        margins = np.tile(np.maximum(EDGE_MARGIN * sides(window), 1), 2)
        near = (boxes - window) * (1, 1, -1, -1) <= margins
        return (near & (window != View.whole(size).box)).any(1)

    def prepared(self, viewer: Viewer, rgb: np.ndarray, path: PathLike | None = None) -> Any:
        """The model's input for this view of an (H, W, 3) photograph."""
        left, top, right, bottom = self.box
        pixels, step = rgb[top:bottom, left:right], math.ceil(max(self.size) / MAX_SIDE)
        if self.scale is None and pixels.shape == rgb.shape and 1 < step <= min(self.size):
            pixels = cv2.resize(pixels, None, None, 1 / step, 1 / step, cv2.INTER_AREA)
        return viewer.prepare(np.ascontiguousarray(pixels), path, self.scale)


def closer_grid(size: Size, scale: float, input_side: int) -> list[View]:
    """All closer views of a photograph at one scale, for a model whose input has this longer side.

    A model with a small input is meant to be fast, so its views do not outgrow that input. They
    keep their share of the budget, which is meant for fewer pixels too.
    """
    usual = ENLARGING_SIDE if scale > 1 else SIDE
    side = min(usual, max(input_side, ENLARGING_SIDE))
    boxes = TileGrid(side / scale).windows(*size).tolist()
    return [View(tuple(box), scale, usual**2 / BUDGET_PIXELS) for box in boxes]


def next_scale(scale: float, max_scale: float) -> float | None:
    """That of the views which a view may ask for: two to four times its own, if that is allowed."""
    closer = min(2.0 ** math.ceil(math.log2(2 * scale)), max_scale)
    return closer if closer >= MIN_STEP * scale else None


def scales_for(
    boxes: np.ndarray, scale: float, max_scale: float, side: float = SMALL
) -> np.ndarray:
    """(N,) the least at which each box has this longer side; 0 where `scale` will do."""
    longer = sides(boxes).max(1, initial=1)
    closer = np.minimum(2 ** np.ceil(np.log2(side / longer)), max_scale)
    return closer * ((longer * scale < side) & (closer >= MIN_STEP * scale))


def views_for(
    boxes: np.ndarray, scales: np.ndarray, size: Size, input_side: int
) -> dict[View, np.ndarray]:
    """The views in whose middle these boxes lie at their (N,) scales, with the boxes' positions."""
    found: dict[View, np.ndarray] = {}
    for scale in np.unique(scales).tolist():
        index = np.flatnonzero(scales == scale)
        views = closer_grid(size, scale, input_side) if scale else [View.whole(size)]
        middles, own = centres(np.array([view.box for view in views])), centres(boxes[index])
        xs, ys = np.unique(middles[:, 0]), np.unique(middles[:, 1])
        columns, rows = (
            np.searchsorted((lines[1:] + lines[:-1]) / 2, own[:, axis])
            for axis, lines in enumerate((xs, ys))
        )
        nearest = rows * len(xs) + columns
        found |= {views[n]: index[nearest == n] for n in np.unique(nearest)}
    return found
