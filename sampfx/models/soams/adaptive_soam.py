"""A SOAM that also shapes each window to the object that it attends to.

Shapes: B images; P points of an image on all levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS, TASK_UTILS
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.device.transfers import upload
from sampfx.models.layers.blocks import Conv, zeroed
from sampfx.models.layers.building import build_component
from sampfx.models.soams.base import Attention, BaseSOAMHead
from sampfx.models.task_modules.ranking import blend_scores, quality_factors
from sampfx.ops.box_suppression import surviving_boxes
from sampfx.ops.boxes import centres, sides
from sampfx.ops.threads import thread_map
from sampfx.structures.objects import Objects
from sampfx.structures.windows import (
    WINDOW_CELLS,
    Pyramid,
    Windows,
    boxes_around,
    fitting_levels,
    grid_windows,
    scaled_boxes,
)

PRIOR_CELLS = 5.0


@dataclass(frozen=True)
class BoxAttention(Attention):
    """With (B * P, 2) logits: each point's (B * P, 3) x, y and stride, and its object's box."""

    cells: Tensor
    boxes: Tensor


@MODELS.register_module()
class AdaptiveSOAMHead(BaseSOAMHead):
    """The default model's attention module, which also fits each window to its object.

    One module serves all levels. At each cell, it predicts an object's box and the IoU that this
    box will reach. That IoU is the attention.

    Args:
        channels: The width of its hidden layer.
        margin: A window is this many times as wide and as high as the predicted box.
        model_label_weight: The weight of a model-labelled object in the box loss.
        large_weight: Large objects count more in the loss. An object's weight is its length divided
            by 96 pixels, but at least 1 and at most this.
        novelty: How high objects outside the annotated classes are ranked, from 0 to 1. With 1,
            they rank like the annotated ones.
        max_overlap: A window is dropped if its box has a higher IoU with that of a better window.
        candidates: For each window that is needed, this many cells are considered before that.
        assigner: The default is `AlignedCellAssigner`.
        loss_cls: The loss of the attention.
        loss_bbox: The loss of the boxes.
        kwargs: The arguments of `BaseSOAMHead`.
    """

    ON_CORNERS = False

    def __init__(
        self,
        channels: int = 96,
        margin: float = 1.25,
        model_label_weight: float = 0.5,
        large_weight: float = 1.0,
        novelty: float = 0.5,
        max_overlap: float = 0.75,
        candidates: int = 3,
        assigner: dict | None = None,
        loss_cls: dict | None = None,
        loss_bbox: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(set(self.in_channels)) > 1:
            raise InputError(f"AdaptiveSOAMHead needs levels of one width; got {self.in_channels}")
        self.margin, self.model_label_weight, self.novelty = margin, model_label_weight, novelty
        self.max_overlap, self.candidates, self.large_weight = max_overlap, candidates, large_weight
        self.assigner = build_component(TASK_UTILS, assigner, type="AlignedCellAssigner")
        self.loss_cls = build_component(MODELS, loss_cls, type="QualityFocalLoss")
        self.loss_bbox = build_component(MODELS, loss_bbox, type="GIoULoss", loss_weight=2.0)
        self.tower = nn.Sequential(Conv(self.in_channels[0], channels), nn.GELU())
        self.quality = zeroed(nn.Linear(channels, 2), bias=-4.6)
        self.box = zeroed(nn.Linear(channels, 4))

    def forward(self, pyramid: Pyramid) -> BoxAttention:
        maps = [self.tower(item.permute(0, 2, 3, 1)).flatten(1, 2) for item in pyramid.maps]
        grid = grid_windows(pyramid, corners=False)
        points, strides = centres(grid.boxes), sides(grid.boxes)[:, :1] / WINDOW_CELLS
        # bfloat16 would round a box to a two-hundredth of its size.
        with torch.autocast(points.device.type, enabled=False):
            features = torch.cat(maps, 1).flatten(0, 1).float()
            logits, (shifts, scales) = self.quality(features), self.box(features).chunk(2, 1)
        extents = PRIOR_CELLS * strides * scales.clamp(-4, 3).exp()
        boxes = boxes_around(points + 2 * shifts * strides, extents)
        around, scores = (
            scaled_boxes(boxes.detach(), self.margin),
            blend_scores(logits, self.novelty),
        )
        windows = Windows(around, grid.images, fitting_levels(around, self.levels), scores.detach())
        return BoxAttention(windows, logits, torch.cat([points, strides], 1), boxes)

    def select(self, windows: Windows, count: int, batch: int) -> Windows:
        best = windows.best(self.candidates * count, batch)
        boxes = scaled_boxes(best.boxes, 1 / self.margin).view(batch, -1, 4)
        kept = surviving_boxes(boxes, self.max_overlap).flatten()
        return replace(best, scores=best.scores.masked_fill(~kept, -1)).best(count, batch)

    def loss(
        self, pyramid: Pyramid, attention: Any, objects: Sequence[Objects]
    ) -> dict[str, Tensor]:
        known = torch.cat([attention.cells, attention.boxes, attention.logits[:, 1:].sigmoid()], 1)
        cells = np.split(known.detach().cpu().numpy(), len(objects))
        found = thread_map(lambda n: self._targets(cells[n], objects[n]), range(len(objects)))
        parts = zip(*found, strict=True)
        dense, is_positive, sparse = map(np.concatenate, parts)
        targets, weights = upload(dense.reshape(-1, 2), known).chunk(2, 1)
        boxes = attention.boxes[upload(np.flatnonzero(is_positive), known)]
        gt_boxes, box_weights = upload(sparse, known).split(4, 1)
        logits, count = attention.logits.view(-1, 1), len(objects)
        return {
            "loss_soam": self.loss_cls(logits, targets, weights[:, 0], avg_factor=count),
            "loss_box": self.loss_bbox(
                boxes, gt_boxes, box_weights.expand(-1, 4), avg_factor=count
            ),
        }

    def _targets(self, cells: np.ndarray, objects: Objects) -> tuple[np.ndarray, ...]:
        """One image's (P, 2, 2) targets and weights; its positives; their boxes and weights."""
        gt_indices, quality = self.assigner.assign(cells, objects.boxes)
        positive, targets = gt_indices >= 0, np.zeros((len(cells), 2), np.float32)
        chosen, quality = gt_indices[positive], quality[positive]
        targets[positive] = quality[:, None] * quality_factors(objects.grades[chosen])[:, :2]
        squares = np.tile(cells[:, :2], 2) + cells[:, 2:3] * [-0.5, -0.5, 0.5, 0.5]
        # The constants keep an image with one object from outweighing a crowded one.
        weights = (positive | ~objects.in_crowd(squares))[:, None] / (targets.sum(0) + 12)
        weights *= self._emphasis(cells[:, 3:7])[:, None] ** 0.5
        taught = objects.grades["model_labelled"][chosen]
        shares = quality * np.where(taught, self.model_label_weight, 1)
        shares *= self._emphasis(objects.boxes[chosen])
        boxes = np.column_stack([objects.boxes[chosen], shares / (shares.sum() + 6)])
        return np.stack([targets, weights], 2), positive, boxes

    def _emphasis(self, boxes: np.ndarray) -> np.ndarray:
        return np.clip(sides(boxes).max(1) / 96, 1, self.large_weight)
