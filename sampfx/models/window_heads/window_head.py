"""The papers' objectness, foreground attention and mask heads (thesis 4.2.4).

Shapes: N windows of 10 x 10 cells with C channels; masks of M x M.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS, TASK_UTILS
from torch import Tensor, nn

from sampfx.models.device.transfers import upload
from sampfx.models.layers.building import SIGMOID_LOSS, build_component
from sampfx.models.task_modules.ranking import mask_ious, recall_gains
from sampfx.models.window_heads.base import BaseWindowHead, Positives
from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import WINDOW_CELLS, Pyramid, WindowMasks, Windows, in_chunks

CHUNK = 512
Reader = Callable[[Windows], Tensor]


@MODELS.register_module()
class WindowHead(BaseWindowHead):
    """The papers' window head: fully connected layers that score and segment each window.

    The defaults are the papers' values.

    Args:
        channels: Each level is projected to this width. Levels of equal width share the projection.
        objectness_widths: The widths of the two hidden layers that predict the score.
        mask_width: The width of the hidden layer that predicts the mask.
        mask_size: The side of the predicted masks.
        dropout: The dropout rate in the layers that predict the score.
        objectness_positives: The most positive windows of an image from which the score is learnt.
        loss_size: The masks are enlarged to this side for their loss.
        standardise: Normalise the features with the statistics of all windows of the image.
        mask_relu: Put a ReLU between the two mask layers.
        learns_quality: Train a positive window's score towards the quality of its mask, times the
            weight of its object. The papers train it towards 1.
        min_masks: Segment at least this many windows even if fewer masks are requested, because NMS
            drops most of them.
        assigner: The default is `CentredWindowAssigner`.
        sampler: The default is `NearMissSampler`.
        loss_cls: The loss of the score.
        loss_foreground: The loss of the attention within a window, which marks the object's box.
        loss_mask: The loss of the masks.
        kwargs: The arguments of `BaseWindowHead`.
    """

    margin = WINDOW_CELLS / 6

    def __init__(
        self,
        channels: int = 128,
        objectness_widths: tuple[int, int] = (512, 1024),
        mask_width: int = 512,
        mask_size: int = 40,
        dropout: float = 0.5,
        objectness_positives: int = 32,
        loss_size: int = 160,
        standardise: bool = True,
        mask_relu: bool = False,
        learns_quality: bool = False,
        min_masks: int = 0,
        assigner: dict | None = None,
        sampler: dict | None = None,
        loss_cls: dict | None = None,
        loss_foreground: dict | None = None,
        loss_mask: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.objectness_positives, self.loss_size = objectness_positives, loss_size
        self.standardise, self.learns_quality = standardise, learns_quality
        self.min_masks = min_masks
        self.assigner = build_component(TASK_UTILS, assigner, type="CentredWindowAssigner")
        self.sampler = build_component(TASK_UTILS, sampler, type="NearMissSampler")
        self.loss_cls, self.loss_foreground, self.loss_mask = (
            build_component(MODELS, config, **SIGMOID_LOSS, loss_weight=weight)
            for config, weight in ((loss_cls, 0.5), (loss_foreground, 1.25), (loss_mask, 1.25))
        )
        features = WINDOW_CELLS**2 * channels
        self.reductions = nn.ModuleDict(
            {str(width): nn.Conv2d(width, channels, 1) for width in sorted(set(self.in_channels))}
        )
        self.objectness = nn.Sequential(
            nn.Linear(features, objectness_widths[0]),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(*objectness_widths),
            nn.ReLU(),
            nn.Linear(objectness_widths[1], 1),
        )
        self.foreground = nn.Linear(features, WINDOW_CELLS**2)
        first, last = nn.Linear(features, mask_width), nn.Linear(mask_width, mask_size**2)
        layers = [first, nn.ReLU(), last] if mask_relu else [first, last]
        self.mask = nn.Sequential(*layers, nn.Unflatten(1, (mask_size, mask_size)))
        # The loss is a mean over all pixels, so SGD moves the last layer only if its input is
        # large.
        nn.init.normal_(first.weight, std=8 / features**0.5)
        nn.init.normal_(last.weight, std=0.1 / mask_width**0.5)

    def segment(self, pyramid: Pyramid, windows: Windows, kinds: Tensor | int = 0) -> WindowMasks:
        read = self._reader(pyramid, windows)
        return self._masks(read, self._scored(read, windows))

    def predict(self, pyramid: Pyramid, windows: Windows, count: int) -> WindowMasks:
        """The masks of the `count` windows of highest objectness."""
        read = self._reader(pyramid, windows)
        count = count + (self.min_masks - count) * (count < self.min_masks)  # a traced `max`
        return self._masks(read, self._scored(read, windows).best(count, pyramid.batch))

    def loss(
        self, pyramid: Pyramid, samples: Samples, objects: Sequence[Objects]
    ) -> tuple[dict[str, Tensor], Positives]:
        windows = self.windows_of(samples, pyramid.fine)[0]
        positives = samples[samples.gt_indices >= 0]
        cells, count = self._reader(pyramid, windows)(windows), len(positives)
        objectness = self.objectness(cells.flatten(1)).float()
        foreground, logits = self._segment(cells[:count])
        enlarged = F.interpolate(logits[:, None], self.loss_size, mode="bilinear")

        # The samples are in the order of their images, so this is a positive's rank in its own.
        ranks = np.arange(count) - np.searchsorted(positives.images, positives.images)
        judged = np.append(ranks < self.objectness_positives, np.ones(len(samples) - count))
        known = upload(np.stack([samples.gt_indices >= 0, judged], 1), logits)
        targets, weights = known.chunk(2, 1)
        filled = upload(box_shares(positives.lookup(objects, "boxes"), positives.boxes), logits)
        shares = upload(positives.shares(objects, self.loss_size), logits)
        if self.learns_quality:
            gains = recall_gains(mask_ious(enlarged[:, 0], shares, positives, objects))
            ranks = positives.lookup(objects, "grades")["weight"].copy()
            targets[:count, 0] = gains * upload(ranks, gains)
        losses = {
            "loss_objectness": self.loss_cls(objectness, targets, weights, max(judged.sum(), 1)),
            "loss_foreground": self.loss_foreground(foreground, filled, None, filled.numel() or 1),
            "loss_mask": self.loss_mask(enlarged[:, 0], shares, None, shares.numel() or 1),
        }
        chosen = windows[:count]
        return losses, Positives(WindowMasks.over(chosen, chosen.scores, logits), positives)

    def _reader(self, pyramid: Pyramid, windows: Windows) -> Reader:
        """Reads (N, 10, 10, C) cells, standardised over those of these windows in their image."""
        maps = [self.reductions[str(int(item.shape[1]))](item) for item in pyramid.maps]
        reduced = replace(pyramid, maps=maps)
        if not self.standardise:
            return lambda part: reduced.read(part, WINDOW_CELLS)

        def moments(part: Windows) -> list[Tensor]:
            cells = reduced.read(part, WINDOW_CELLS)
            return [torch.cat([cells.mean((1, 2)), cells.square().mean((1, 2))], 1)]

        (own,) = in_chunks(moments, CHUNK, windows)
        images = torch.arange(pyramid.batch, device=own.device)
        members = ((windows.images == images[:, None]) & (windows.scores >= 0)).float()
        with torch.autocast(own.device.type, enabled=False):
            means = members @ own / members.sum(1, keepdim=True).clamp(min=1)
        mean, square = means[:, None, None].chunk(2, 3)
        scale = ((square - mean.square()).clamp(min=0) + 1e-5).rsqrt()
        return lambda part: (
            (reduced.read(part, WINDOW_CELLS) - mean[part.images]) * scale[part.images]
        )

    def _scored(self, read: Reader, windows: Windows) -> Windows:
        (logits,) = in_chunks(lambda part: [self.objectness(read(part).flatten(1))], CHUNK, windows)
        scores = logits[:, 0].float().sigmoid()
        return replace(windows, scores=scores.masked_fill(windows.scores < 0, -1))

    def _masks(self, read: Reader, windows: Windows) -> WindowMasks:
        (logits,) = in_chunks(lambda part: self._segment(read(part))[1:], CHUNK, windows)
        return WindowMasks.over(windows, windows.scores, logits)

    def _segment(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        foreground = self.foreground(cells.flatten(1)).unflatten(1, cells.shape[1:3])
        logits = self.mask((cells * foreground.sigmoid()[..., None]).flatten(1))
        return foreground.float(), logits.float()


def box_shares(boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(N, 10, 10): how much of each cell of window n the box n covers."""
    cell, starts = sides(windows) / WINDOW_CELLS, np.arange(WINDOW_CELLS)
    low, high = (
        (((corner - windows[:, :2]) / cell)[..., None] - starts).clip(0, 1)
        for corner in (boxes[:, :2], boxes[:, 2:])
    )
    return (high - low)[:, 1, :, None] * (high - low)[:, 0, None, :]
