"""The other sources of S8 and of the fine features that the thesis tried (tables 4.2 and 5.2)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmdet.registry import MODELS
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.necks.residual_pyramid import ResidualPyramid
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class DilatedPyramid(ResidualPyramid):
    """A `ResidualPyramid` for a backbone whose conv4 is dilated (thesis table 4.2).

    That conv4 is the level S8, and the residual neck makes S16 from it.
    """

    STRIDES = (4, 8, 8)

    def _own_maps(self, stages: Sequence[Tensor]) -> dict[int, Tensor]:
        if len(stages) > 3 or stages[2].shape[2:] != stages[1].shape[2:]:
            raise InputError(
                "DilatedPyramid needs a backbone with strides=(1, 2, 1), and levels that are "
                "powers of 2"
            )
        return super()._own_maps(stages)


@MODELS.register_module()
class ReversePyramid(ResidualPyramid):
    """A `ResidualPyramid` whose level S8 also sees conv4 (thesis table 4.2).

    It joins conv3 with the deconvolved conv4, which is the reverse connection of Kong et al. 2017.
    """

    def __init__(self, levels: Sequence[int], in_channels: Sequence[int], **kwargs: Any) -> None:
        super().__init__(levels, in_channels, **kwargs)
        if 8 not in levels:
            raise InputError(f"ReversePyramid makes the level 8, but the levels are {list(levels)}")
        self.lateral = nn.Conv2d(self.widths[1], self.widths[1], 3, padding=1)
        self.reverse = nn.ConvTranspose2d(self.widths[2], self.widths[1], 2, stride=2)

    def _own_maps(self, stages: Sequence[Tensor]) -> dict[int, Tensor]:
        height, width = stages[1].shape[2:]
        joined = self.lateral(stages[1]) + self.reverse(stages[2])[..., :height, :width]
        return super()._own_maps(stages) | {8: joined.relu()}


@MODELS.register_module()
class StemPyramid(ResidualPyramid):
    """A `ResidualPyramid` whose refinement reads conv1 (thesis table 5.2). It needs `StemResNet`.

    Args:
        stem_channels: The channels of conv1.
    """

    def __init__(self, levels: Sequence[int], stem_channels: int = 64, **kwargs: Any) -> None:
        super().__init__(levels, **kwargs)
        self.fine_channels = stem_channels

    def forward(self, stages: Sequence[Tensor]) -> Pyramid:
        return replace(super().forward(stages[1:]), fine=stages[0], fine_stride=2)
