"""What SAM's mask decoder is asked: prompts, each with the crop of the features that it sees.

Shapes: N prompts of T points; crops of h x w tokens, each 16 pixels of the input.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sampfx.ops.boxes import sides
from sampfx.structures.frame import Size

STRIDE, CANVAS = 16, 1024
# What a point is, as SAM numbers it.
OFF, ON, TOP_LEFT, BOTTOM_RIGHT = range(4)
CROPS = (10, 14, 20, 28, 40, 64)  # sides in tokens
# So many stay in a CPU's cache, and so many keep a GPU busy.
CPU_TOKENS, GPU_TOKENS = 6000, 400_000


@dataclass(frozen=True)
class Query:
    """Prompts whose crops have one size. Each crop lies in the middle of SAM's canvas.

    Attributes:
        points: (N, T, 2) on the canvas, of (N, T) `kinds`.
        tokens: (N, h, w) the positions of a crop's tokens among all tokens.
        places: (h * w, 2) their centres on the canvas.
        windows: (N, 4) the crops, xyxy in the input's pixels.
        earlier: (N, 4h, 4w) logits of the masks to correct. All zero stands for none.
    """

    points: np.ndarray
    kinds: np.ndarray
    tokens: np.ndarray
    places: np.ndarray
    windows: np.ndarray
    earlier: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, kinds: np.ndarray, grid: Size, side: int | None) -> "Query":
        """From points in the input's pixels, on features of so many rows and columns.

        Args:
            side: The most tokens along a crop. None takes all, enlarged to fill the canvas as an
                image did in SAM's training: better, but slower.
        """
        size = np.array(grid[::-1])
        extent, zoom = np.minimum(size, side or size), 1 if side else CANVAS / STRIDE / max(grid)
        corners = np.round(points.mean(1) / STRIDE - extent / 2).astype(int).clip(0, size - extent)
        margin = STRIDE * np.floor((CANVAS / STRIDE - zoom * extent) / 2)
        cells = np.indices(extent[::-1])[::-1].transpose(1, 2, 0)
        return cls(
            (margin + zoom * (points - STRIDE * corners[:, None])).astype(np.float32),
            np.broadcast_to(kinds.astype(np.int64), points.shape[:2]),
            (corners[:, None, None] + cells) @ np.array([1, size[0]], np.int64),
            (margin + zoom * STRIDE * (cells.reshape(-1, 2) + 0.5)).astype(np.float32),
            STRIDE * np.hstack([corners, corners + extent]),
            np.broadcast_to(np.float32(0), (len(points), *4 * extent[::-1])),
        )

    def chunks(self, tokens: int = CPU_TOKENS) -> Iterator[dict[str, np.ndarray]]:
        """The decoder's inputs, for about so many tokens at a time."""
        count = max(tokens // len(self.places), 1)
        for start in range(0, len(self.points), count):
            names = "points", "kinds", "tokens", "earlier"
            own = {name: np.array(getattr(self, name)[start : start + count]) for name in names}
            yield own | {"places": self.places}


def box_queries(
    boxes: np.ndarray, grid: Size, whole_from: float = math.inf
) -> Iterator[tuple[np.ndarray, Query]]:
    """For each size of crop: the positions of the (N, 4) boxes that need it, and their query.

    Args:
        whole_from: A box of this longer side sees the whole image.
    """
    longer, corners = sides(boxes).max(1), np.array([TOP_LEFT, BOTTOM_RIGHT])
    sizes = np.searchsorted(CROPS[:-1], 1.3 * longer / STRIDE + 4)
    sizes[longer >= whole_from] = len(CROPS)
    for size in np.unique(sizes):
        index = np.flatnonzero(sizes == size)
        yield index, Query.of(boxes[index].reshape(-1, 2, 2), corners, grid, (*CROPS, None)[size])
