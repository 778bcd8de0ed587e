"""Enlarged tiles of the input, where the SOAM expects tiny objects.

Shapes: B images of H x W; T tiles of each; P windows of an image.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.inference.settings import CloserLook
from sampfx.ops.boxes import centres, sides
from sampfx.ops.window_sampling import constant
from sampfx.structures.windows import WindowMasks, Windows

PLACES = 16  # of a tile, along each axis


@dataclass(frozen=True)
class Tiles:
    """(B * T, 2) xy corners, and the (2,) furthest that one can lie, in pixels of the input."""

    corners: Tensor
    limits: Tensor
    settings: CloserLook

    @classmethod
    def attended(
        cls, images: Tensor, windows: Windows, count: int, settings: CloserLook
    ) -> "Tiles":
        """Each tile in turn takes the most attention to tiny windows that the others have left."""
        side, batch = settings.size / settings.zoom, images.shape[0]
        limits = (constant(images.shape[:1:-1], images) - side).clamp(min=0)
        places = limits[:, None] * torch.arange(PLACES, device=images.device) / (PLACES - 1)
        points = centres(windows.boxes).view(batch, -1, 2, 1)
        columns, rows = ((points >= places) & (points <= places + side)).float().unbind(2)
        tiny = sides(windows.boxes).amax(1) <= settings.max_side
        # Squared, or the many cells of the background would outweigh the few on objects.
        mass, corners = (windows.scores.square() * tiny).view(batch, -1, 1), []
        for _ in range(settings.tiles):
            with torch.autocast(images.device.type, enabled=False):
                best = ((rows * mass).mT @ columns).flatten(1).argmax(1)
            x, y = best % PLACES, best // PLACES
            corners.append(torch.stack([places[0][x], places[1][y]], 1))
            offsets = points[..., 0] - corners[-1][:, None]
            mass = mass * ((offsets < 0) | (offsets > side)).any(2, keepdim=True)
        return cls(torch.stack(corners, 1)[:, :count].flatten(0, 1), limits, settings)

    def enlarge(self, images: Tensor) -> Tensor:
        """(B * T, 3, size, size)."""
        size = self.settings.size
        steps = (torch.arange(size, device=images.device) + 0.5) / self.settings.zoom
        xs, ys = (2 * (self.corners[:, i, None] + steps) / images.shape[3 - i] - 1 for i in (0, 1))
        grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[:, :, None]), -1)
        grid = grid.view(images.shape[0], -1, size, 2)
        tiles = F.grid_sample(images.float(), grid, mode="bicubic", align_corners=False)
        return tiles.unflatten(2, (-1, size)).transpose(1, 2).flatten(0, 1)

    def own_windows(self, windows: Windows) -> Windows:
        """Of the windows in the tiles, give up those that are not tiny or that an edge cuts."""
        boxes, corners, size = windows.boxes, self.corners[windows.images], self.settings.size
        cut = ((boxes[:, :2] < 0) & (corners > 0)) | (
            (boxes[:, 2:] > size) & (corners < self.limits - 0.5)
        )
        large = sides(boxes).amax(1) > self.settings.max_side * self.settings.zoom
        return replace(windows, scores=windows.scores.masked_fill(large | cut.any(1), -1))

    def in_images(self, masks: WindowMasks, batch: int) -> WindowMasks:
        """Masks of the tiles as masks of their images."""
        boxes = masks.boxes / self.settings.zoom + self.corners[masks.images].repeat(1, 2)
        images = masks.images // (self.corners.shape[0] // batch)
        scores = (masks.scores * self.settings.weight).clamp(max=1)
        return replace(masks, boxes=boxes, images=images, levels=0 * images, scores=scores)
