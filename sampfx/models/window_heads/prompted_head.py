"""A window head that starts from a given mask, and learns how far to trust it.

Shapes: N given masks, each with a window of 10 x 10 cells; masks of M x M.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.layers.blocks import ResidualBlock, zeroed
from sampfx.models.layers.building import build_component
from sampfx.models.window_heads.dynamic_head import CHUNK, DynamicWindowHead
from sampfx.ops.boxes import centres, sides
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import WINDOW_CELLS, Pyramid, WindowMasks, Windows, in_chunks

FOR_PROPOSING = (
    "margin novelty attention_power second_looks kinds object_scores assigner sampler loss_quality"
)


@MODELS.register_module()
class PromptedWindowHead(DynamicWindowHead):
    """The window head of `MaskRefiner`, which redraws a given mask.

    It is a `DynamicWindowHead` that also sees the given mask, and can start from that head's
    checkpoint. A small network, the judge, then weighs the given outline against the new one at
    every point. It also predicts how much IoU the result gains.

    Args:
        mask_size: The side of the predicted masks. It must be a multiple of 20.
        judge_channels: The width of the judge's three blocks, which work at half that resolution.
        loss_gain: The loss of the predicted gain.
        kwargs: `channels`, `blocks`, `hidden`, `loss_mask` and `loss_dice`, as in
            `DynamicWindowHead`.
    """

    def __init__(
        self,
        mask_size: int = 60,
        judge_channels: int = 24,
        loss_gain: dict | None = None,
        **kwargs: Any,
    ) -> None:
        if ignored := sorted(kwargs.keys() & set(FOR_PROPOSING.split())):
            raise InputError(f"PromptedWindowHead proposes nothing, and so has no {ignored[0]}")
        super().__init__(mask_size=mask_size, **kwargs)
        smooth = {"type": "SmoothL1Loss", "beta": 0.05, "loss_weight": 2.0}
        self.loss_gain = build_component(MODELS, loss_gain, **smooth)
        width, in_channels, fine_channels = judge_channels, self.in_channels, self.fine_channels
        self.prompt_level = zeroed(nn.Linear((mask_size // WINDOW_CELLS) ** 2, max(in_channels)))
        self.prompt_fine = nn.Parameter(torch.zeros(fine_channels))
        self.from_masks = nn.Conv2d(3, width, 4, stride=2, padding=1)
        self.from_detail = nn.Linear(fine_channels, width)
        self.look = nn.Sequential(ResidualBlock(width), ResidualBlock(width))
        self.summarise = nn.Sequential(nn.Linear(2 * width + 5, 64), nn.GELU())
        self.from_summary = nn.Linear(64, width)
        self.weigh = nn.Sequential(ResidualBlock(width), zeroed(nn.Linear(width, 3)))
        self.to_gain = nn.Sequential(nn.Linear(64 + 2, 64), nn.GELU(), zeroed(nn.Linear(64, 1)))

    def correct(self, pyramid: Pyramid, windows: Windows, shares: Tensor) -> WindowMasks:
        """Redraw masks that cover (N, M, M) shares of their windows. Scores are gains in IoU."""
        logits, gains = in_chunks(
            lambda *part: self._correct(pyramid, *part), CHUNK, windows, shares
        )
        return WindowMasks.over(windows, gains, logits)

    def correction_loss(
        self, masks: WindowMasks, given: Tensor, truth: Tensor
    ) -> dict[str, Tensor]:
        """The losses of what `correct` returned, for the (N, M, M) shares of the true masks."""
        gains = _iou(masks.logits > 0, truth > 0.5) - _iou(given > 0.5, truth > 0.5)
        total, logits = len(masks) + 2, masks.logits
        return {
            "loss_mask": self.loss_mask(logits, truth, avg_factor=total * self.mask_size**2),
            "loss_dice": self.loss_dice(logits, truth, avg_factor=total),
            "loss_gain": self.loss_gain(masks.scores, gains, avg_factor=total),
            "iou_gain": gains.sum() / max(len(gains), 1),
        }

    def _correct(self, pyramid: Pyramid, windows: Windows, shares: Tensor) -> tuple[Tensor, Tensor]:
        given = 2 * shares - 1
        blocks = F.pixel_unshuffle(given[:, None], self.mask_size // WINDOW_CELLS)
        prompt = self.prompt_level(blocks.permute(0, 2, 3, 1))
        detail = pyramid.read_fine(windows, self.mask_size)
        detail = torch.addcmul(detail, given[..., None], self.prompt_fine).to(prompt.dtype)
        own, quality = self(pyramid.read(windows, WINDOW_CELLS) + prompt, detail, windows)

        opinion = (own / 2).tanh()
        both = torch.stack([given, opinion, given * opinion - 1], 3).permute(0, 3, 1, 2)
        pooled = F.avg_pool2d(detail.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        cells = self.look(self.from_masks(both).permute(0, 2, 3, 1) + self.from_detail(pooled))
        # A mask's outline tells how it was made, and so how good it is.
        outline = F.avg_pool2d(given[:, None], 4, 2, 1).permute(0, 2, 3, 1).abs() < 0.99
        outline = outline | (given * opinion < 0)[:, ::2, ::2, None]
        cues = [
            cells.mean((1, 2)),
            (cells * outline).sum((1, 2)) / (outline.sum((1, 2)) + 1),
            8 * (0.85 - _iou(own > 0, shares > 0.5)[:, None]),
            (sides(windows.boxes) / 64).log(),
            quality,
        ]
        summary = self.summarise(torch.cat(cues, 1))
        weights = self.weigh(cells + self.from_summary(summary)[:, None, None]).float()
        weights = F.interpolate(weights.permute(0, 3, 1, 2), self.mask_size, mode="bilinear")
        reliance, trust, bias = weights.unbind(1)
        logits = reliance.sigmoid() * own + 2 * F.softplus(2 * trust) * given + bias

        change = 1 - _iou(logits > 0, shares > 0.5)[:, None]
        cues = [summary, 8 * change, (change + 0.01).log() + 2]
        # No mask can gain more than it changes.
        return logits, (change * self.to_gain(torch.cat(cues, 1)).float().tanh())[:, 0]


def mask_windows(masks: CompactMasks, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) windows with room for each mask to grow, and its (N, size, size) shares of them."""
    boxes = masks.boxes
    halves = (1.25 * sides(boxes) + 0.06 * sides(boxes).max(1, keepdims=True) + 4) / 2
    windows = np.concatenate([centres(boxes) - halves, centres(boxes) + halves], 1)
    return windows, masks.sample(range(len(masks)), windows, size)


def _iou(first: Tensor, second: Tensor) -> Tensor:
    first, second = first.float(), second.float()
    shared = torch.minimum(first, second).sum((1, 2))
    return (shared + 1) / ((first + second).sum((1, 2)) - shared + 1)
