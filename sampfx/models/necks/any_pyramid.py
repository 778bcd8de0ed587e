"""The maps of any backbone or neck, as the pyramid that our heads take."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class AnyPyramid(BaseModule):
    """Turns the feature maps of any backbone or mmdet neck into sampfx's pyramid levels.

    A level that the maps lack, such as stride 24 or 128 in an FPN, is pooled from a finer map.

    Args:
        levels: The strides of the levels. The detector supplies them.
        in_channels: The channels of the maps: one number for all, or one for each.
        strides: The strides of the maps, in rising order. The first is also the fine map, from
            which outlines are drawn.
        neck: The config of an mmdet neck that makes the maps. Without it, the input maps are used.
        channels: Project every level to this many channels. None leaves them as they are.
        fine_channels: The same for the fine map.
    """

    def __init__(
        self,
        levels: Sequence[int],
        in_channels: int | Sequence[int],
        strides: Sequence[int] = (4, 8, 16, 32, 64),
        neck: dict | None = None,
        channels: int | None = None,
        fine_channels: int | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        widths = [in_channels] * len(strides) if isinstance(in_channels, int) else in_channels
        divisors = [[i for i, stride in enumerate(strides) if n % stride == 0] for n in levels]
        if not all(divisors):
            raise InputError(f"each of the levels {levels} must be a multiple of one of {strides}")
        self.levels, self.strides = list(levels), list(strides)
        self.sources = [found[-1] for found in divisors]
        self.neck = MODELS.build(neck) if neck else nn.Identity()
        self.channels = [channels or widths[source] for source in self.sources]
        self.fine_channels = fine_channels or widths[0]
        self.projections = nn.ModuleList(_projection(widths[i], channels) for i in self.sources)
        self.fine_projection = _projection(widths[0], fine_channels)

    def forward(self, stages: Sequence[Tensor]) -> Pyramid:
        maps = self.neck(stages)
        sides = [item.shape[-1] for item in maps]
        if len(maps) != len(self.strides):
            raise InputError(f"the strides {self.strides} do not fit maps of {sides} cells across")
        levels = []
        for level, source, project in zip(self.levels, self.sources, self.projections, strict=True):
            ratio = level // self.strides[source]
            pooled = (
                F.avg_pool2d(maps[source], ratio, ceil_mode=True) if ratio > 1 else maps[source]
            )
            levels.append(_per_cell(project, pooled))
        fine = _per_cell(self.fine_projection, maps[0])
        return Pyramid(levels, self.levels, fine, self.strides[0])


def _projection(in_channels: int, channels: int | None) -> nn.Module:
    if channels is None:
        return nn.Identity()
    return nn.Sequential(nn.Linear(in_channels, channels), nn.LayerNorm(channels))


def _per_cell(layer: nn.Module, item: Tensor) -> Tensor:
    return layer(item.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
