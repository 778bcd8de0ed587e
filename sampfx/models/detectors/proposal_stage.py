"""From a pyramid to masks in windows: the one chain of SOAM, window head and second pass.

Shapes: B images; N windows; masks of M x M.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from sampfx.inference.settings import Budget
from sampfx.models.layers.building import build_part
from sampfx.models.soams.base import Attention
from sampfx.models.task_modules.samplers import MIN_ALTERNATIVE_SIDE
from sampfx.models.window_heads.base import Positives
from sampfx.models.wrappers.whole_weights import WholeWeights
from sampfx.ops.boxes import centres, sides
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import (
    ALTERNATIVE,
    Pyramid,
    WindowMasks,
    Windows,
    best_indices,
    boxes_around,
    fitting_levels,
    grid_windows,
)


class ProposalStage(WholeWeights):
    """The base of every module that has a `soam_head` and a `window_head` on a `neck`."""

    neck: Any

    def build_heads(
        self, levels: Sequence[int], soam_head: Mapping | None, window_head: Mapping
    ) -> None:
        """Without a SOAM every window is a candidate, which is FastMask."""
        self.levels = list(levels)
        known = {"levels": self.levels, "in_channels": self.neck.channels}
        self.soam_head = build_part(soam_head, **known) if soam_head else None
        self.window_head = build_part(window_head, **known, fine_channels=self.neck.fine_channels)

    def attend(self, pyramid: Pyramid) -> Attention:
        if self.soam_head is not None:
            return self.soam_head(pyramid)
        windows = grid_windows(pyramid)
        return Attention(windows, windows.scores)

    def select(self, windows: Windows, count: int, batch: int) -> Windows:
        return windows if self.soam_head is None else self.soam_head.select(windows, count, batch)

    def propose(
        self, pyramid: Pyramid, attention: Attention, budget: Budget, growth: float = 0.0
    ) -> WindowMasks:
        """The masks of each image before any suppression, with those of the second pass."""
        head, batch = self.window_head, pyramid.batch
        windows = self.select(attention.windows, budget.windows, batch)
        parts = [head.predict(pyramid, windows, budget.masks)]
        if budget.second_pass:
            best = best_indices(parts[0].scores, budget.second_pass, batch)
            fitted = self.windows_around(fitted_boxes(parts[0][best], growth), windows[best])
            parts.append(head.segment(pyramid, fitted))
        if budget.alternatives:
            small = sides(windows.boxes).amax(1) < MIN_ALTERNATIVE_SIDE
            large = replace(windows, scores=windows.scores.masked_fill(small, -1))
            parts.append(head.segment(pyramid, large.best(budget.alternatives, batch), ALTERNATIVE))
        return WindowMasks.join(parts, batch)

    def windows_around(self, boxes: Tensor, like: Windows) -> Windows:
        """The windows for objects with (N, 4) boxes, with the images and scores of others."""
        boxes = boxes_around(centres(boxes), sides(boxes).clamp(min=2) * self.window_head.margin)
        return Windows(boxes, like.images, fitting_levels(boxes, self.levels), like.scores)

    def proposal_loss(
        self, pyramid: Pyramid, attention: Attention, objects: Sequence[Objects], count: int
    ) -> tuple[dict[str, Tensor], Positives]:
        """Both heads' losses, the window head's on `count` proposed windows of each image."""
        losses = {} if self.soam_head is None else self.soam_head.loss(pyramid, attention, objects)
        samples = self._sample(attention, objects, count)
        of_windows, positives = self.window_head.loss(pyramid, samples, objects)
        return losses | of_windows, positives

    @torch.no_grad()
    def positives(self, pyramid: Pyramid, objects: Sequence[Objects], count: int) -> Positives:
        """What `proposal_loss` gives beside the losses, for a step that trains neither head."""
        samples = self._sample(self.attend(pyramid), objects, count)
        samples = samples[samples.gt_indices >= 0]
        windows, kinds = self.window_head.windows_of(samples, pyramid.fine)
        return Positives(self.window_head.segment(pyramid, windows, kinds), samples)

    def _sample(self, attention: Attention, objects: Sequence[Objects], count: int) -> Samples:
        return self.window_head.sample(self.select(attention.windows, count, len(objects)), objects)


def mask_outputs(masks: WindowMasks, batch: int) -> dict[str, Tensor]:
    """The masks of a batch, as `Outputs` names them."""
    rows = {
        "windows": masks.boxes,
        "levels": masks.levels,
        "scores": masks.scores,
        "logits": masks.logits,
    }
    if masks.object_scores is not None:
        rows["object_scores"] = masks.object_scores
    return {name: item.unflatten(0, (batch, item.shape[0] // batch)) for name, item in rows.items()}


def fitted_boxes(masks: WindowMasks, growth: float) -> Tensor:
    """(N, 4) boxes of the cells that are set; the whole window where none is.

    A side on which a mask touches its window's edge moves out by `growth` of the window's extent.
    """
    hard, size = masks.logits > 0, masks.logits.shape[-1]
    spans = torch.stack([hard.any(1), hard.any(2)], 1).float()
    first = spans.argmax(2) - growth * size * spans[..., 0]
    last = size - spans.flip(2).argmax(2) + growth * size * spans[..., -1]
    cell = sides(masks.boxes) / size
    return torch.cat([masks.boxes[:, :2] + first * cell, masks.boxes[:, :2] + last * cell], 1)
