"""The layers of `WholeImageHead`, from a backbone's maps to a mask kernel at every coarse cell.

Shapes: B images; P cells of 32 pixels, in h rows and w columns; C channels; kernels and keys of D.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sampfx.models.layers.blocks import Conv, ResidualBlock, unfold_cells, zeroed

CELL, KEY_STRIDE = 32, 8
HEADS = 4
# Positions are measured in so many pixels, and coded by waves of so many lengths.
UNIT, WAVES = 256, 8


@dataclass(frozen=True)
class Cells:
    """A mask's logit at a place is its cell's kernel times that place's key. All is float32.

    Attributes:
        kernels: (B, P, D).
        keys: (B, 4h, 4w, D).
        qualities: (B, P, 3) logits, as `sampfx.models.task_modules.ranking` describes them.
        rough: (B, P, P) logits of each cell's first mask, under which it has pooled the cells.
    """

    kernels: Tensor
    keys: Tensor
    qualities: Tensor
    rough: Tensor

    def logits(self, kernels: Tensor, stride: int = KEY_STRIDE) -> Tensor:
        """(B, N, rows, columns) masks of (B, N, D) kernels, at a multiple of the keys' stride."""
        keys = F.avg_pool2d(self.keys.permute(0, 3, 1, 2), stride // KEY_STRIDE)
        with torch.autocast(keys.device.type, enabled=False):
            return (kernels @ keys.flatten(2)).unflatten(2, keys.shape[2:])


class AttentionBlock(nn.Module):
    """A transformer's block on (B, P, C) cells, which starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * channels))
        self.out = zeroed(nn.Linear(channels, channels))
        self.perceptron = _perceptron(channels, channels)

    def forward(self, cells: Tensor) -> Tensor:
        heads = self.project(cells).unflatten(2, (3 * HEADS, -1)).transpose(1, 2)
        query, key, value = heads.contiguous().chunk(3, 1)
        weights = (query * query.shape[3] ** -0.5 @ key.transpose(2, 3)).softmax(3)
        cells = cells + self.out((weights @ value).transpose(1, 2).flatten(2))
        return cells + self.perceptron(cells)


class MaskKernels(nn.Module):
    """From cells to kernels, whose last five entries put a bowl around the object's centre.

    Keys alone could not tell two alike objects apart.
    """

    def __init__(self, channels: int, key_channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.to_kernel = nn.Linear(channels, key_channels)
        self.to_bowl = zeroed(nn.Linear(channels, 5))

    def forward(self, cells: Tensor, places: Tensor) -> Tensor:
        cells = self.norm(cells)
        kernels = self.to_kernel(cells).float() / self.to_kernel.out_features**0.5
        height, shifts, sizes = self.to_bowl(cells).float().split([1, 2, 2], 2)
        radii = 0.5 * sizes.clamp(-2.5, 2.5).exp()
        centres, steepness = places + shifts * radii, radii**-2
        # The bowl `height - steepness * (place - centre) ** 2`, in powers of the place.
        constant = 2 * height - (steepness * centres**2).sum(2, keepdim=True)
        return torch.cat([kernels, constant, 2 * steepness * centres, -steepness], 2)


class CellNetwork(nn.Module):
    """The arguments are those of `WholeImageHead`."""

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int,
        blocks: int,
        key_channels: int,
        dropout: float,
    ) -> None:
        super().__init__()
        widths, self.dropout = (key_channels, 2 * key_channels, channels), dropout
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Linear(count, width), nn.LayerNorm(width))
            for count, width in zip(in_channels[1:], widths, strict=False)
        )
        self.reduce = Conv(widths[1], channels, stride=2)
        self.from_places = nn.Linear(4 * WAVES, channels)
        self.local = ResidualBlock(channels)
        self.blocks = nn.Sequential(*(AttentionBlock(channels) for _ in range(blocks)))
        self.expansions = nn.ModuleList(nn.Linear(widths[n + 1], 4 * widths[n]) for n in (0, 1))
        self.falling = nn.ModuleList(ResidualBlock(width) for width in widths[:2])
        self.norm, self.key_norm = nn.LayerNorm(channels), nn.LayerNorm(key_channels)
        self.to_rough_keys = nn.Linear(channels, key_channels)
        self.rough_kernels, self.kernels = (MaskKernels(channels, key_channels) for _ in range(2))
        self.update = _perceptron(2 * channels + 2, channels)
        self.to_quality = _perceptron(channels, 3, bias=-2.0)

    def forward(self, stages: Sequence[Tensor]) -> Cells:
        fine, middle, *coarse = (
            lateral(F.dropout2d(stage, self.dropout, self.training).permute(0, 2, 3, 1))
            for lateral, stage in zip(self.laterals, stages[1:], strict=False)
        )
        grid = sum(coarse, self.reduce(middle))
        places = _places(grid, CELL)
        cells = self.local(grid + self.from_places(_waves(places)).to(grid.dtype))
        cells, places = self.blocks(cells.flatten(1, 2)), places.flatten(1, 2)
        normed = self.norm(cells)

        middle = self.falling[1](middle + unfold_cells(self.expansions[1](normed.view(grid.shape))))
        fine = self.falling[0](fine + unfold_cells(self.expansions[0](middle)))
        keys = _with_powers(self.key_norm(fine), _places(fine, KEY_STRIDE))

        # Each cell looks at all of its object before it draws that again and judges it.
        first = self.rough_kernels(cells, places), _with_powers(self.to_rough_keys(normed), places)
        with torch.autocast(cells.device.type, enabled=False):
            rough = first[0] @ first[1].transpose(1, 2)
            soft = rough.detach().sigmoid()
            areas = soft.sum(2, keepdim=True) + 0.1
            certainty = soft.square().sum(2, keepdim=True) / areas
        pooled = (soft / areas).to(normed.dtype) @ normed
        measures = torch.cat([areas.log() / 2 - 1.5, 8 * certainty - 6], 2).to(pooled.dtype)
        cells = cells + self.update(torch.cat([normed, pooled, measures], 2))
        return Cells(self.kernels(cells, places), keys, self.to_quality(cells).float(), rough)


def _perceptron(in_channels: int, out_channels: int, bias: float = 0.0) -> nn.Sequential:
    hidden = 2 * in_channels
    first = nn.LayerNorm(in_channels), nn.Linear(in_channels, hidden), nn.GELU()
    return nn.Sequential(*first, zeroed(nn.Linear(hidden, out_channels), bias))


def _places(cells: Tensor, stride: int) -> Tensor:
    """(1, rows, columns, 2): the x and y of a (B, rows, columns, C) map, from its middle."""
    rows, columns = (
        (torch.arange(count, device=cells.device) + 0.5 - count / 2) * (stride / UNIT)
        for count in cells.shape[1:3]
    )
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2)[None].float()


def _waves(places: Tensor) -> Tensor:
    frequencies = math.pi / 4 * 1.5 ** torch.arange(WAVES, device=places.device)
    angles = (places[..., None] * frequencies).flatten(3)
    return torch.cat([angles.sin(), angles.cos()], 3)


def _with_powers(keys: Tensor, places: Tensor) -> Tensor:
    """Append 1, x, y, x² and y², which a kernel's bowl is made of."""
    powers = torch.cat([torch.ones_like(places[..., :1]), places, places**2], -1)
    return torch.cat([keys.float(), powers.expand(*keys.shape[:-1], -1)], -1)
