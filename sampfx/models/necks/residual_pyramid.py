"""The papers' pyramid: a backbone's own maps, halved again and again by one residual neck."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.layers.blocks import ResidualBlock
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class ResidualPyramid(BaseModule):
    """The papers' neck, which halves the backbone's maps again and again to make coarser levels.

    The level S16 is conv4, and gives S32, S64 and so on. S24 is the backbone's branch, and gives
    S48, S96 and so on. S4 and S8 are conv2 and conv3.

    Args:
        levels: The strides of the levels. The detector supplies them.
        in_channels: The channels of conv2, conv3 and conv4. A fourth map is the branch of stride
            24.
        channels: The channels inside the neck.
        fine_stage: The index of the backbone map from which the refinement takes its features.
        adapter_blocks: For a frozen backbone, in place of fine-tuning. conv3 and conv4 are narrowed
            to `channels`, and each passes through this many residual blocks. The branch shares the
            blocks of conv4.
    """

    STRIDES = (4, 8, 16)  # of conv2, conv3 and conv4

    def __init__(
        self,
        levels: Sequence[int],
        in_channels: Sequence[int],
        channels: int = 256,
        fine_stage: int = 0,
        init_cfg: dict | None = None,
        adapter_blocks: int = 0,
    ) -> None:
        super().__init__(init_cfg)
        possible = [4, 8, *sorted(base << step for base in (16, 24) for step in range(6))]
        if not set(levels) <= set(possible):
            raise InputError(f"the levels must be among {possible}; got {list(levels)}")
        self.strides, self.fine_stage = list(levels), fine_stage
        self.fine_channels = in_channels[fine_stage]
        adapted = in_channels[1:3] if adapter_blocks else ()
        self.adapters = nn.ModuleList(_adapter(n, channels, adapter_blocks) for n in adapted)
        self.widths = [in_channels[0], channels, channels] if adapted else list(in_channels)
        by_stride = dict(zip(self.STRIDES, self.widths, strict=False))
        self.channels = [by_stride.get(level, self.widths[2]) for level in levels]
        if not set(levels) <= {*self.STRIDES, 24}:
            inward = nn.Conv2d(self.widths[2], channels, 3, padding=1)
            outward = nn.Conv2d(channels, self.widths[2], 1)
            nn.init.normal_(outward.weight, std=1e-5)
            nn.init.zeros_(outward.get_parameter("bias"))
            self.branch = nn.Sequential(inward, nn.ReLU(), outward)

    def forward(self, stages: Sequence[Tensor]) -> Pyramid:
        maps = self._own_maps([self._adapted(n, item) for n, item in enumerate(stages)])
        if 24 not in maps and any(stride % 24 == 0 for stride in self.strides):
            raise InputError("levels of stride 24, 48, ... need the branch of BranchedResNet")

        def level(stride: int) -> Tensor:
            if stride not in maps:
                finer = level(stride // 2)
                maps[stride] = F.avg_pool2d(finer + self.branch(finer), 2, ceil_mode=True).relu()
            return maps[stride]

        levels = [level(stride) for stride in self.strides]
        return Pyramid(levels, self.strides, stages[self.fine_stage], self.STRIDES[self.fine_stage])

    def _adapted(self, stage: int, item: Tensor) -> Tensor:
        if not (self.adapters and stage):
            return item
        return self.adapters[stage > 1](item.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).relu()

    def _own_maps(self, stages: Sequence[Tensor]) -> dict[int, Tensor]:
        """The levels that need no residual neck, by stride."""
        return dict(zip((*self.STRIDES, 24), stages, strict=False))


def _adapter(in_channels: int, channels: int, blocks: int) -> nn.Sequential:
    narrowing = nn.LayerNorm(in_channels), nn.Linear(in_channels, channels)
    return nn.Sequential(*narrowing, *(ResidualBlock(channels) for _ in range(blocks)))
