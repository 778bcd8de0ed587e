"""What travels between the parts of the network: tensors whose shapes no pixel decides.

Shapes: B images; L levels; N windows, of which every image has K unless a training chose them;
masks of M x M cells. Boxes are xyxy in input pixels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from sampfx.ops.boxes import centres, sides
from sampfx.ops.window_sampling import WindowSampler, constant, is_exporting

WINDOW_CELLS = 10
# What a window asks for: the object that it fits, that of an exact box, or another in its place.
PROPOSED, PROMPTED, ALTERNATIVE = range(3)
GPU_CHUNK = 4096
MAX_PARTS = 6
Rows = TypeVar("Rows", bound="Windows")


@dataclass(frozen=True)
class Pyramid:
    """L (B, C, H, W) maps with their strides, and a finer map for outlines."""

    maps: Sequence[Tensor]
    strides: Sequence[int]
    fine: Tensor
    fine_stride: int

    @property
    def batch(self) -> int:
        return self.fine.shape[0]

    def read(self, windows: "Windows", size: int) -> Tensor:
        """(N, size, size, C) float32 samples of each window, from its level."""
        return self._levels(windows.boxes, windows.images, windows.levels, size)

    def read_fine(self, windows: "Windows", size: int) -> Tensor:
        """The same from the fine map."""
        return self._fine(windows.boxes, windows.images, torch.zeros_like(windows.levels), size)

    @cached_property
    def _levels(self) -> WindowSampler:
        return WindowSampler(self.maps, self.strides)

    @cached_property
    def _fine(self) -> WindowSampler:
        return WindowSampler([self.fine], [self.fine_stride])


@dataclass(frozen=True)
class Windows:
    """(N, 4) boxes, the (N,) image and level that each is read from, and (N,) scores up to 1.

    A negative score marks a window that only fills its image's K places.
    """

    boxes: Tensor
    images: Tensor
    levels: Tensor
    scores: Tensor

    def __len__(self) -> int:
        return self.boxes.shape[0]

    def __getitem__(self: Rows, index: Any) -> Rows:
        return replace(self, **{name: getattr(self, name)[index] for name in self._columns()})

    def _columns(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def best(self: Rows, count: int, batch: int, merits: Tensor | None = None) -> Rows:
        """The `count` of each image with the highest (N,) merits, by default their scores."""
        return self[best_indices(self.scores if merits is None else merits, count, batch)]

    @classmethod
    def join(cls: type[Rows], parts: Sequence[Rows], batch: int) -> Rows:
        """The windows of all parts, image after image, with the fields of the first part."""

        def joined(name: str) -> Tensor:
            values = [getattr(part, name) for part in parts]
            if batch == 1 and not is_exporting():  # also for parts without any window
                return torch.cat(values)
            return torch.cat([v.reshape(batch, -1, *v.shape[1:]) for v in values], 1).flatten(0, 1)

        return cls(**{name: joined(name) for name in parts[0]._columns()})


@dataclass(frozen=True)
class WindowMasks(Windows):
    """Windows with (N, M, M) float32 mask logits stretched over them.

    Attributes:
        object_scores: (N,) how surely each is one whole object, from a head that has learnt that.
    """

    logits: Tensor
    object_scores: Tensor | None = None

    @classmethod
    def over(
        cls, windows: Windows, scores: Tensor, logits: Tensor, object_scores: Tensor | None = None
    ) -> "WindowMasks":
        scores = torch.where(windows.scores < 0, windows.scores, scores)
        return cls(windows.boxes, windows.images, windows.levels, scores, logits, object_scores)


def best_indices(merits: Tensor, count: int, batch: int) -> Tensor:
    """The positions in (B * K,) merits of each image's highest, best first."""
    merits = merits.view(batch, -1)
    # While a graph is traced, both are tensors, and `min` would keep the one that is less now.
    most = merits.shape[1]
    best = merits.topk(count - (count - most) * (count > most)).indices
    return (best + torch.arange(batch, device=best.device)[:, None] * merits.shape[1]).flatten()


def in_chunks(function: Callable[..., Sequence[Tensor]], size: int, *rows: Any) -> list[Tensor]:
    """Call a function on `size` rows at a time, so that a CPU's cache holds their features."""
    if is_exporting():
        return _in_parts(function, min(math.ceil(len(rows[0]) / (2 * size)), MAX_PARTS), rows)
    size = size if rows[0].boxes.is_cpu else GPU_CHUNK
    starts = range(0, max(len(rows[0]), 1), size)
    parts = [function(*(item[start : start + size] for item in rows)) for start in starts]
    return [torch.cat(part) for part in zip(*parts, strict=True)]


def _in_parts(function: Callable[..., Sequence[Tensor]], count: int, rows: Any) -> list[Tensor]:
    """A graph has no loop, so it keeps this number of parts for any number of rows."""
    if count < 2:
        return list(function(*rows))
    total = rows[0].boxes.shape[0]
    length = (total + count - 1) // count
    steps = torch.arange(length, device=rows[0].boxes.device)
    indices = [(steps + n * length) % total for n in range(count)]  # so that none is empty
    parts = [function(*(item[index] for item in rows)) for index in indices]
    return [torch.cat(part)[:total] for part in zip(*parts, strict=True)]


def boxes_around(points: Tensor, extents: Tensor) -> Tensor:
    """(..., 4) boxes from (..., 2) centres and widths and heights."""
    return torch.cat([points - extents / 2, points + extents / 2], -1)


def scaled_boxes(boxes: Tensor, factor: float) -> Tensor:
    return boxes_around(centres(boxes), sides(boxes) * factor)


def grid_windows(pyramid: Pyramid, corners: bool = True) -> Windows:
    """The papers' windows of 10 x 10 cells, level by level in row-major order, with scores of 1.

    Args:
        corners: Centre them on the (H + 1) x (W + 1) corners of the cells, not on the H x W cells.
    """
    points, levels = [], []
    for level, (item, stride) in enumerate(zip(pyramid.maps, pyramid.strides, strict=True)):
        rows, columns = (
            torch.arange(n + int(corners), device=item.device) for n in item.shape[-2:]
        )
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)
        points.append((cells + (0.0 if corners else 0.5)) * stride)
        levels.append(torch.full_like(cells[:, 0], level))
    places, own = (
        torch.cat(points).repeat(pyramid.batch, 1),
        torch.cat(levels).expand(pyramid.batch, -1),
    )
    images = torch.arange(pyramid.batch, device=own.device)[:, None].expand_as(own).flatten()
    extents = WINDOW_CELLS * constant(pyramid.strides, places)[own.flatten(), None]
    return Windows(
        boxes_around(places, extents), images, own.flatten(), torch.ones_like(places[:, 0])
    )


def fitting_levels(boxes: Tensor, strides: Sequence[float], cells: float = 6.0) -> Tensor:
    """(N,) the level on which each box's longer side is nearest to a number of cells."""
    ratios = sides(boxes).amax(1, keepdim=True).clamp(min=1) / (cells * constant(strides, boxes))
    return ratios.log().abs().argmin(1)
