"""A window head whose masks read fine features, and whose score predicts their IoU.

Shapes: N windows of 10 x 10 cells; masks of M x M; G objects.
"""

from collections.abc import Sequence
from typing import Any, cast

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS, TASK_UTILS
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.device.transfers import upload
from sampfx.models.layers.blocks import ResidualBlock, zeroed
from sampfx.models.layers.building import SIGMOID_LOSS, build_component
from sampfx.models.task_modules.ranking import (
    blend_scores,
    mask_ious,
    quality_factors,
    recall_gains,
)
from sampfx.models.window_heads.base import BaseWindowHead, Positives
from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import WINDOW_CELLS, Pyramid, WindowMasks, Windows, in_chunks

CHUNK = 128
DICE_LOSS = {"type": "DiceLoss", "naive_dice": True, "eps": 1.0}


class MixingBlock(nn.Module):
    """Lets every cell of a window see every other, then its neighbours in detail."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.mix = nn.Parameter(torch.zeros(WINDOW_CELLS**2, WINDOW_CELLS**2))
        self.gate = nn.Linear(channels, channels)
        self.local = ResidualBlock(channels)

    def forward(self, cells: Tensor) -> Tensor:
        tokens = self.norm(cells).flatten(1, 2)
        context = torch.bmm(self.mix.to(tokens.dtype).expand(tokens.shape[0], -1, -1), tokens)
        # A product, so that a cell can tell whether it resembles the rest of the object.
        return self.local(cells + (context * self.gate(tokens)).view(cells.shape))


@MODELS.register_module()
class DynamicWindowHead(BaseWindowHead):
    """The default model's window head, which predicts fine masks and their quality.

    For each window, it predicts the weights of a small perceptron. That perceptron classifies each
    point of the fine feature map in the window.

    Args:
        channels: The width of the head's layers.
        blocks: The number of blocks that mix information between a window's cells.
        mask_size: The side of the predicted masks. It must be a multiple of 10.
        hidden: The width of the predicted perceptron.
        margin: A window is this many times as wide and as high as its object.
        novelty: How high objects outside the annotated classes are ranked, from 0 to 1. With 1,
            they rank like the annotated ones.
        attention_power: The share of the SOAM's attention in a mask's score, which is
            `attention ** power * quality ** (1 - power)`.
        second_looks: The size of the second pass. This many of the best masks are predicted again,
            each in a window that is fitted to it.
        kinds: Tell the head whether a window is a box prompt, or should predict its second object.
            `test_cfg.alternatives` needs this.
        assigner: The default is `IoUWindowAssigner`.
        sampler: The default is `ObjectBalancedSampler`.
        loss_mask: The masks' cross entropy.
        loss_dice: The masks' Dice loss.
        loss_quality: The loss of the predicted quality.
        object_scores: Also predict an object score, which says whether a mask is one whole object.
        kwargs: The arguments of `BaseWindowHead`.
    """

    marks: Tensor
    first_marks: Tensor

    def __init__(
        self,
        channels: int = 64,
        blocks: int = 3,
        mask_size: int = 40,
        hidden: int = 16,
        margin: float = 1.25,
        novelty: float = 0.5,
        attention_power: float = 0.4,
        second_looks: int = 0,
        kinds: bool = False,
        assigner: dict | None = None,
        sampler: dict | None = None,
        loss_mask: dict | None = None,
        loss_dice: dict | None = None,
        loss_quality: dict | None = None,
        object_scores: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.mask_size, self.hidden, self.margin = mask_size, hidden, margin
        self.novelty, self.attention_power = novelty, attention_power
        self.second_looks, self.object_scores = second_looks, object_scores
        self.assigner, self.sampler = (
            build_component(TASK_UTILS, config, type=kind, margin=margin)
            for config, kind in (
                (assigner, "IoUWindowAssigner"),
                (sampler, "ObjectBalancedSampler"),
            )
        )
        self.loss_mask = build_component(MODELS, loss_mask, **SIGMOID_LOSS, loss_weight=2.0)
        self.loss_dice = build_component(MODELS, loss_dice, **DICE_LOSS, loss_weight=2.0)
        self.loss_quality = build_component(MODELS, loss_quality, **SIGMOID_LOSS)
        # A fixed, random mark for each kind, which the blocks learn to read. The first is zero.
        marks = 0.5 * torch.randn(2, channels) if kinds else torch.zeros(2, channels)
        self.kinds = kinds
        self.register_buffer("marks", F.pad(marks, (0, 0, 1, 0)))
        self.register_buffer("first_marks", self.marks.clone(), persistent=False)
        in_channels, fine_channels = self.in_channels, self.fine_channels
        self.from_level = nn.Linear(max(in_channels), channels)
        self.from_fine = nn.Linear(fine_channels, channels)
        self.from_size = nn.Linear(2, channels)
        self.places = nn.Parameter(0.2 * torch.randn(WINDOW_CELLS, WINDOW_CELLS, channels))
        self.blocks = nn.Sequential(
            *(MixingBlock(channels) for _ in range(blocks)), nn.LayerNorm(channels)
        )
        self.to_rough = nn.Linear(channels, 1)
        self.to_bias = nn.Linear(channels, hidden)
        self.to_weights = _perceptron(2 * channels, (fine_channels + 1) * hidden)
        self.to_quality = _perceptron(2 * channels + 3, 3 if object_scores else 2)
        zeroed(cast(nn.Linear, self.to_quality[-1]), bias=-2.0)

    def forward(
        self, context: Tensor, detail: Tensor, windows: Windows, kinds: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """(N, M, M) mask logits and (N, 2 or 3) quality logits.

        Args:
            context: (N, 10, 10, C) from the windows' levels.
            detail: (N, M, M, C) from the fine map.
        """
        size, cells = self.mask_size, self.from_level(context)
        detail, whole = detail.to(cells.dtype), self.from_size((sides(windows.boxes) / 64).log())
        if self.kinds and kinds is not None:
            whole = whole + self.marks[kinds].to(whole.dtype)
        pooled = F.avg_pool2d(detail.permute(0, 3, 1, 2), size // WINDOW_CELLS).permute(0, 2, 3, 1)
        cells = cells + self.from_fine(pooled) + whole[:, None, None] + self.places.to(cells.dtype)
        cells = self.blocks(cells)

        rough, tokens = self.to_rough(cells), cells.flatten(1, 2)
        inside = rough.flatten(1, 2).sigmoid()
        summary = torch.cat([tokens.mean(1), (tokens * inside).sum(1) / (inside.sum(1) + 1)], 1)
        weights = self.to_weights(summary).unflatten(1, (-1, self.hidden))
        bias = _enlarge(self.to_bias(cells), size).flatten(1, 2)
        hidden = torch.baddbmm(bias, detail.flatten(1, 2), weights[:, 1:]).relu_()
        logits = torch.bmm(hidden, weights[:, :1].mT).float().flatten(1)
        logits = logits + _enlarge(rough.float(), size).flatten(1)

        quality = self.to_quality(torch.cat([summary, _certainty(logits.detach())], 1))
        return logits.view(-1, size, size), quality.float()

    def segment(self, pyramid: Pyramid, windows: Windows, kinds: Tensor | int = 0) -> WindowMasks:
        kinds = torch.zeros_like(windows.levels) + kinds
        logits, quality = in_chunks(lambda *part: self._read(pyramid, *part), CHUNK, windows, kinds)
        scores = blend_scores(quality, self.novelty) ** (1 - self.attention_power)
        scores = scores * windows.scores.abs() ** self.attention_power
        whole = quality[:, 2].sigmoid() if self.object_scores else None
        return WindowMasks.over(windows, scores, logits, whole)

    def loss(
        self, pyramid: Pyramid, samples: Samples, objects: Sequence[Objects]
    ) -> tuple[dict[str, Tensor], Positives]:
        if not self.kinds and samples.kinds.any():
            raise InputError("a sampler's prompts and alternatives need the head's kinds=True")
        # Weights that have learnt no kinds hold marks of zero, by which none could be told apart.
        self.marks.copy_(torch.where(self.marks.any(), self.marks, self.first_marks))
        windows, kinds = self.windows_of(samples, pyramid.fine)
        logits, quality = self._read(pyramid, windows, kinds)
        positives = samples[samples.gt_indices >= 0]
        count, size = len(positives), self.mask_size
        logits, shares = logits[:count], upload(positives.shares(objects, size), logits)

        ious = mask_ious(logits, shares, positives, objects)
        factors = quality_factors(positives.lookup(objects, "grades"))[:, : quality.shape[1]]
        gains = recall_gains(ious)[:, None] * upload(factors, logits)
        targets = F.pad(gains, (0, 0, 0, len(samples) - count))

        # The constants keep an image with one object from outweighing a crowded one.
        masks, judged = count + 4 * len(objects), len(samples) + 8 * len(objects)
        losses = {
            "loss_mask": self.loss_mask(logits, shares, avg_factor=masks * size**2),
            "loss_dice": self.loss_dice(logits, shares, avg_factor=masks),
            "loss_quality": self.loss_quality(quality, targets, avg_factor=judged),
            "mask_iou": ious.sum() / max(count, 1),
        }
        chosen = windows[:count]
        return losses, Positives(WindowMasks.over(chosen, chosen.scores, logits), positives)

    def _read(self, pyramid: Pyramid, windows: Windows, kinds: Tensor) -> tuple[Tensor, Tensor]:
        context = pyramid.read(windows, WINDOW_CELLS)
        return self(context, pyramid.read_fine(windows, self.mask_size), windows, kinds)


def _perceptron(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_channels, 128), nn.GELU(), nn.Linear(128, out_channels))


def _enlarge(cells: Tensor, size: int) -> Tensor:
    return F.interpolate(cells.permute(0, 3, 1, 2), size, mode="bilinear").permute(0, 2, 3, 1)


def _certainty(logits: Tensor) -> Tensor:
    """(N, 3): the IoU that (N, K) logits themselves expect, their stability, and their area."""
    soft, hard = logits.sigmoid(), logits > 0
    expected = (soft * hard).sum(1) / (torch.maximum(soft, hard).sum(1) + 1)
    stability = (logits > 1).sum(1) / ((logits > -1).sum(1) + 1)
    return 4 * torch.stack([expected, stability, soft.mean(1)], 1) - 2
