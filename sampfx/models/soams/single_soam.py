"""One attention map for all levels, which the thesis tried and rejected (table 4.1)."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.registry import MODELS
from torch import Tensor

from sampfx.models.soams.soam import SOAMHead
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class SingleSOAMHead(SOAMHead):
    """One attention map for all levels, in place of one for each (thesis table 4.1).

    It marks the objects of all sizes on the finest level, and the other levels read that map. The
    arguments are those of `SOAMHead`.
    """

    def __init__(self, levels: Sequence[int], in_channels: Sequence[int], **kwargs: Any) -> None:
        super().__init__(levels=levels[:1], in_channels=in_channels[:1], **kwargs)
        self.assigner.fit = self.assigner.fit[0], self.assigner.fit[1] * levels[-1] / levels[0]

    def _logits(self, pyramid: Pyramid) -> list[Tensor]:
        (finest,) = super()._logits(pyramid)
        maps = []
        for shape, stride in zip(self.level_shapes(pyramid), pyramid.strides, strict=True):
            rows, columns = (
                (torch.arange(own, device=finest.device) * stride // self.levels[0]).clamp(
                    max=n - 1
                )
                for own, n in zip(shape, finest.shape[1:], strict=True)
            )
            maps.append(finest[:, rows][:, :, columns])
        return maps
