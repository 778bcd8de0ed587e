"""The papers' scale-specific objectness attention modules (thesis 4.2.2 and 4.3.1)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS, TASK_UTILS
from torch import Tensor, nn

from sampfx.models.device.transfers import upload
from sampfx.models.layers.building import SIGMOID_LOSS, build_component
from sampfx.models.soams.base import Attention, BaseSOAMHead
from sampfx.ops.window_sampling import is_exporting
from sampfx.structures.objects import Objects
from sampfx.structures.windows import Pyramid, Windows, grid_windows


@MODELS.register_module()
class SOAMHead(BaseSOAMHead):
    """The papers' scale-specific objectness attention modules (SOAMs), one for each level.

    Each marks the objects whose size fits its level.

    Args:
        hidden: The widths of the 3x3 convolutions before the final 4x4 one.
        threshold: Every point with a higher attention gets a window, even if that gives more than
            `test_cfg.windows`.
        assigner: The default is `FittingSizeAssigner`.
        sampler: The default is `NegativeCellSampler`.
        loss_cls: The loss of each level.
        kwargs: The arguments of `BaseSOAMHead`.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (128,),
        threshold: float = 0.5,
        assigner: dict | None = None,
        sampler: dict | None = None,
        loss_cls: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.threshold = threshold
        self.assigner = build_component(TASK_UTILS, assigner, type="FittingSizeAssigner")
        self.sampler = build_component(TASK_UTILS, sampler, type="NegativeCellSampler")
        self.loss_cls = build_component(MODELS, loss_cls, **SIGMOID_LOSS, loss_weight=0.25)
        self.soams = nn.ModuleList(_soam([channels, *hidden]) for channels in self.in_channels)

    def forward(self, pyramid: Pyramid) -> Attention:
        logits = torch.cat([item.flatten(1) for item in self._logits(pyramid)], 1)
        scores = logits.detach().flatten().sigmoid()
        return Attention(replace(grid_windows(pyramid), scores=scores), logits)

    def select(self, windows: Windows, count: int, batch: int) -> Windows:
        """The best windows of all levels. Training chooses by the objects, and so gets them all."""
        if self.training:
            return windows.best(windows.scores.shape[0], batch)
        most: Any = (windows.scores.view(batch, -1) > self.threshold).sum(1).max().clamp(min=count)
        best = windows.best(most if is_exporting() else int(most), batch)
        scores = best.scores.view(batch, -1)
        wanted = (torch.arange(scores.shape[1], device=scores.device) < count) | (
            scores > self.threshold
        )
        return replace(best, scores=scores.masked_fill(~wanted, -1).flatten())

    def loss(
        self, pyramid: Pyramid, attention: Attention, objects: Sequence[Objects]
    ) -> dict[str, Tensor]:
        parts = []
        for own in objects:
            for shape, stride in zip(self.level_shapes(pyramid), self.levels, strict=False):
                positive, crowded = map(np.ravel, self.assigner.assign(own, shape, stride))
                parts.append(np.stack([positive, self.sampler.sample(positive, crowded)], 1))
        targets, weights = upload(np.concatenate(parts), attention.logits).chunk(2, 1)
        logits = attention.logits[:, : len(targets) // len(objects)].reshape(-1, 1)
        return {"loss_soam": self.loss_cls(logits, targets, weights, avg_factor=len(objects))}

    def _logits(self, pyramid: Pyramid) -> list[Tensor]:
        """(B, H + 1, W + 1) for each level."""
        classes = [soam(item).float() for soam, item in zip(self.soams, pyramid.maps, strict=False)]
        return [logits[:, 1] - logits[:, 0] for logits in classes]


def _soam(widths: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in zip(widths, widths[1:], strict=False):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(widths[-1], 2, 4, padding=2))
