"""Tell objects from patches of the ground, for which SAM is just as sure of its masks.

A mask that spans the image along its edge is sky, wall or floor. A small classifier learns how the
encoder sees those, beside the named objects, and then also knows a tuft of grass or a far hill.
"""

import numpy as np
import torch
import torch.nn.functional as F
from prompts import View
from torch import Tensor, nn

from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths

STRIDE, CELLS_PER_MASK, STEPS = 16, 24, 1500


def spans_edge(masks: CompactMasks) -> np.ndarray:
    """(N,) bool: so much of its outline is the image's edge that it goes on far beyond."""
    inner = masks.crop((3, 3, masks.width - 3, masks.height - 3))
    on_edge = (masks.areas - inner.areas) / 3 / outline_lengths(masks)
    span = (sides(masks.boxes) / [masks.width, masks.height]).max(1)
    return (on_edge > 0.16) & (span > 0.4)


def draw_cells(view: View, masks: CompactMasks) -> np.ndarray:
    """(any, C): the features of some cells of each mask."""
    cells = _cells(view)
    chosen = (_shares(view, masks) + 1e-9).multinomial(CELLS_PER_MASK, True)
    return cells[chosen.ravel().to(cells.device)].half().cpu().numpy()


class Ground:
    """Learns from the cells of named objects and of the ground, as `draw_cells` gives them."""

    def __init__(self, things: np.ndarray, ground: np.ndarray) -> None:
        torch.manual_seed(0)
        first = nn.BatchNorm1d(things.shape[1]), nn.Dropout(0.2), nn.Linear(things.shape[1], 96)
        self.network = nn.Sequential(*first, nn.GELU(), nn.Linear(96, 1))
        optimiser = torch.optim.AdamW(self.network.parameters(), 2e-3, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, STEPS)
        wanted = torch.arange(2.0).repeat_interleave(128)[:, None]
        for _ in range(STEPS):
            drawn = [x[torch.randint(len(x), (128,)).numpy()] for x in (things, ground)]
            batch = torch.from_numpy(np.concatenate(drawn)).float()
            optimiser.zero_grad()
            F.binary_cross_entropy_with_logits(self.network(batch), wanted).backward()
            optimiser.step()
            schedule.step()
        self.network.eval()

    @torch.no_grad()
    def chances(self, view: View, masks: CompactMasks) -> np.ndarray:
        """(N,) that each mask is a patch of the ground."""
        shares = _shares(view, masks)
        cells = _cells(view)
        logits = self.network.to(cells.device)(cells)[:, 0].cpu()
        return (shares @ logits / shares.sum(1)).sigmoid().numpy()


def _cells(view: View) -> Tensor:
    """(P, C): the encoder's two coarsest maps, on the finer of their grids."""
    maps = view.maps[2], F.interpolate(view.maps[3], scale_factor=2.0)
    return torch.cat(maps, 1)[0].flatten(1).T.float()


def _shares(view: View, masks: CompactMasks) -> Tensor:
    """(N, P): how much each cell counts for each mask. Those on its outline count little."""
    height, width = view.maps[2].shape[2:]
    side = max(height, width)
    window = np.array([0, 0, side, side]) * STRIDE / view.scale
    shares = masks.sample(range(len(masks)), np.tile(window, (len(masks), 1)), side)
    return torch.from_numpy(shares[:, :height, :width] ** 2).flatten(1)
