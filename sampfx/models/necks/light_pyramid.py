"""A narrow pyramid that adds context and outlines to the features of a frozen backbone."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.layers.blocks import Conv, ResidualBlock, unfold_cells
from sampfx.structures.windows import Pyramid

FINE_STRIDE = 4


@MODELS.register_module()
class LightPyramid(BaseModule):
    """The default model's neck: a light pyramid with one pass up and one pass down.

    The first pass goes from stride 8 to the coarsest level. The second goes back to stride 4, and
    gives the fine map from which outlines are drawn.

    Args:
        levels: The strides of the levels, each a power of two. The detector supplies them.
        in_channels: The channels of the backbone's maps at strides 4, 8, 16 and so on.
        widths: The channels inside the neck at strides 4, 8, 16 and so on. The last value also
            serves all coarser strides. The fine map has `widths[0]` channels.
        blocks: The number of residual blocks in the second pass, listed in the same way.
        channels: The channels of every output level.
        dropout: The dropout rate on the backbone's features.
    """

    def __init__(
        self,
        levels: Sequence[int],
        in_channels: Sequence[int],
        widths: Sequence[int] = (32, 96, 128),
        blocks: Sequence[int] = (1, 1, 2, 1),
        channels: int = 96,
        dropout: float = 0.0,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        depth = max(len(in_channels), (max(levels) // FINE_STRIDE).bit_length())
        strides = [FINE_STRIDE << step for step in range(depth)]
        if not set(levels) <= set(strides):
            raise InputError(f"LightPyramid's levels must be among {strides}; got {list(levels)}")
        widths, blocks = ([*part, *[part[-1]] * depth][:depth] for part in (widths, blocks))
        self.strides = list(levels)
        self.steps = [strides.index(level) for level in levels]
        self.channels, self.fine_channels = [channels] * len(levels), widths[0]
        self.dropout = dropout
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Linear(count, width), nn.LayerNorm(width))
            for count, width in zip(in_channels, widths, strict=False)
        )
        self.reductions = nn.ModuleList(Conv(a, b, stride=2) for a, b in pairwise(widths[1:]))
        self.rising = nn.ModuleList(ResidualBlock(width) for width in widths[2:])
        self.expansions = nn.ModuleList(nn.Linear(b, 4 * a) for a, b in pairwise(widths))
        self.falling = nn.ModuleList(
            nn.Sequential(*(ResidualBlock(width) for _ in range(count)), nn.LayerNorm(width))
            for width, count in zip(widths, blocks, strict=True)
        )
        self.outputs = nn.ModuleList(nn.Linear(widths[step], channels) for step in self.steps)

    def forward(self, stages: Sequence[Tensor]) -> Pyramid:
        maps = [
            lateral(F.dropout2d(stage, self.dropout, self.training).permute(0, 2, 3, 1))
            for lateral, stage in zip(self.laterals, stages, strict=True)
        ]
        for step, (reduce, block) in enumerate(zip(self.reductions, self.rising, strict=True), 2):
            reduced = reduce(maps[step - 1])
            maps[step : step + 1] = [block(sum(maps[step : step + 1], reduced))]
        maps[-1] = self.falling[-1](maps[-1])
        for step in reversed(range(len(maps) - 1)):
            height, width = maps[step].shape[1:3]
            above = unfold_cells(self.expansions[step](maps[step + 1]))[:, :height, :width]
            maps[step] = self.falling[step](maps[step] + above)
        levels = [
            output(maps[step]).permute(0, 3, 1, 2)
            for output, step in zip(self.outputs, self.steps, strict=True)
        ]
        return Pyramid(levels, self.strides, maps[0].permute(0, 3, 1, 2), FINE_STRIDE)
