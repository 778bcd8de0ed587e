"""The coarsest level, with the whole image as its window.

A window must hold its object, and a box around something large is hard to guess from one place.
Here every cell sees all the others, and draws the object that owns it over the whole image.

Shapes: B images of P cells; K masks of an image, of M x M; G objects.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor

from sampfx.models.device.transfers import download, upload
from sampfx.models.layers.building import SIGMOID_LOSS, build_component
from sampfx.models.task_modules.ranking import blend_scores, quality_factors, recall_gains
from sampfx.models.whole_heads.cell_network import CELL, KEY_STRIDE, CellNetwork, Cells
from sampfx.models.whole_heads.cell_targets import CellTargets
from sampfx.models.window_heads.base import Positives
from sampfx.models.window_heads.dynamic_head import DICE_LOSS
from sampfx.ops.boxes import centres, sides
from sampfx.ops.threads import thread_map
from sampfx.ops.window_sampling import constant
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import WindowMasks, best_indices, boxes_around, fitting_levels

# A mask lies on an object from this IoU.
MIN_IOU = 0.5
# A window's sides over those of its mask.
MARGIN = 1.12


@MODELS.register_module()
class WholeImageHead(BaseModule):
    """Finds large objects in one piece, by using the whole image as its window.

    After self-attention over the backbone's maps, each cell predicts the mask of its own object.

    It learns whole objects alone, and leaves parts and small objects to the window head. It reads
    the backbone and not the neck, so on a frozen backbone it can train apart from the other heads.

    Args:
        levels: The pyramid's strides. The detector supplies them, and the window head's
            `mask_size`.
        in_channels: The channels of the backbone's maps at strides 4, 8, 16 and, optionally, 32.
        masks: How many masks it gives for an image.
        min_side: It learns the objects whose area is at least the square of this.
        same_iou: Cells whose masks have a higher IoU than this vote on one common mask.
        novelty: From 0 to 1, the weight in the ranking of objects outside the annotated classes.
        samples: How many cells of an image a training step learns masks from.
        dropout: The share of the backbone's channels that training drops.
    """

    def __init__(
        self,
        levels: Sequence[int],
        mask_size: int,
        in_channels: Sequence[int],
        channels: int = 128,
        blocks: int = 4,
        key_channels: int = 40,
        masks: int = 24,
        min_side: float = 44,
        same_iou: float = 0.6,
        novelty: float = 0.35,
        samples: int = 40,
        dropout: float = 0.1,
        loss_mask: dict | None = None,
        loss_dice: dict | None = None,
        loss_quality: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.levels, self.mask_size, self.masks = list(levels), mask_size, masks
        self.min_side, self.same_iou, self.novelty = min_side, same_iou, novelty
        self.samples = samples
        self.network = CellNetwork(in_channels, channels, blocks, key_channels, dropout)
        self.loss_mask = build_component(MODELS, loss_mask, **SIGMOID_LOSS, loss_weight=4.0)
        self.loss_dice = build_component(MODELS, loss_dice, **DICE_LOSS, loss_weight=1.0)
        self.loss_quality = build_component(MODELS, loss_quality, **SIGMOID_LOSS, loss_weight=0.5)

    def forward(self, stages: Sequence[Tensor]) -> WindowMasks:
        """The K best distinct masks of each image, each in a window that fits it."""
        return self._best_masks(self.network(stages))

    def loss(
        self, stages: Sequence[Tensor], objects: Sequence[Objects]
    ) -> tuple[dict[str, Tensor], Callable[[], Positives]]:
        """The losses, and what finds the masks on objects, from which a refinement learns."""
        cells = self.network(stages)
        rows, columns = cells.keys.shape[1:3]
        targets = CellTargets.of(objects, rows, columns, self.min_side)
        shares = upload(targets.shares, cells.keys, rough=True)
        losses = self._mask_losses(cells, targets, shares)
        losses |= self._quality_loss(cells, targets, shares)
        return losses, partial(self._positives, cells, objects)

    def _best_masks(self, cells: Cells) -> WindowMasks:
        with torch.autocast(cells.keys.device.type, enabled=False):
            kernels, qualities, is_distinct = self._vote(cells)
            boxes, logits = _in_windows(cells.logits(kernels).flatten(0, 1), self.mask_size)
        batch, qualities = kernels.shape[0], qualities.flatten(0, 1)
        images = torch.arange(batch, device=boxes.device)[:, None].expand_as(is_distinct).flatten()
        scores = blend_scores(qualities, self.novelty).masked_fill(~is_distinct.flatten(), -1)
        levels = fitting_levels(boxes, self.levels)
        return WindowMasks(boxes, images, levels, scores, logits, qualities[:, 2].sigmoid())

    @torch.no_grad()
    def _positives(self, cells: Cells, objects: Sequence[Objects]) -> Positives:
        masks = self._best_masks(cells)
        found = download({"boxes": masks.boxes, "logits": masks.logits, "scores": masks.scores})
        images = np.arange(len(objects)).repeat(len(masks) // len(objects))

        def match(image: int) -> np.ndarray:
            own, truth = images == image, objects[image].masks
            size = truth.height, truth.width
            pasted = CompactMasks.paste(found["logits"][own], found["boxes"][own], *size)
            # A first column stands for no object.
            return (
                np.pad(pasted.iou(truth), ((0, 0), (1, 0)), constant_values=MIN_IOU).argmax(1) - 1
            )

        gt_indices = np.concatenate(thread_map(match, range(len(objects))))
        kept = np.flatnonzero((gt_indices >= 0) & (found["scores"] >= 0))
        samples = Samples.of(found["boxes"], gt_indices, images=images)
        return Positives(masks[upload(kept, masks.boxes)], samples[kept])

    def _vote(self, cells: Cells) -> tuple[Tensor, Tensor, Tensor]:
        """(B, K, D) kernels and (B, K, 3) qualities, each the mean of the cells that agree.

        Returns:
            Those, and (B, K) bool, which is false for a mask that only fills a place.
        """
        hard = (cells.logits(cells.kernels, CELL).flatten(2) > 0).float()
        shared, areas = hard @ hard.transpose(1, 2), hard.sum(2)
        agree = shared > self.same_iou * (areas[:, :, None] + areas[:, None] - shared)
        batch, scores = hard.shape[0], cells.qualities[..., 2].sigmoid()
        scores = scores + 2e-7 * torch.ones_like(scores).cumsum(1)  # so that no two tie
        rivals = (agree * scores[:, None]).amax(2)  # 0 for an empty mask
        leading = scores.masked_fill((rivals > scores) | (areas == 0), -1).flatten()
        best = best_indices(leading, self.masks, batch)
        votes = (agree * scores[:, None].square()).flatten(0, 1)[best].unflatten(0, (batch, -1))
        votes = votes / (votes.sum(2, keepdim=True) + 1e-12)
        return votes @ cells.kernels, votes @ cells.qualities, (leading[best] > 0).view(batch, -1)

    def _mask_losses(self, cells: Cells, targets: CellTargets, shares: Tensor) -> dict[str, Tensor]:
        drawn = targets.draw(self.samples)
        owners = np.take_along_axis(targets.owners, drawn, 1)
        # So that an image with one small object outweighs no other.
        weights = upload((owners > 0) / ((owners > 0).sum(1, keepdims=True) + 2), shares).flatten()
        chosen, truth = upload(np.stack([drawn, owners]), shares)
        kernels, rough = (
            x.take_along_dim(chosen[..., None], 1) for x in (cells.kernels, cells.rough)
        )
        batch, losses = len(drawn), {}
        for name, found, wanted in (
            ("loss_whole", cells.logits(kernels), shares),
            ("loss_rough", rough, F.avg_pool2d(shares, CELL // KEY_STRIDE)),
        ):
            found, wanted = found.flatten(0, 1).flatten(1), wanted.flatten(1)[truth.flatten()]
            errors = self.loss_mask(
                found, wanted, weights[:, None], avg_factor=batch * wanted.shape[1]
            )
            losses[name] = self.loss_dice(found, wanted, weights, avg_factor=batch) + errors
        return losses

    def _quality_loss(
        self, cells: Cells, targets: CellTargets, shares: Tensor
    ) -> dict[str, Tensor]:
        """Every cell learns what its own mask is worth. On the background that is nothing."""
        with torch.no_grad():
            hard = cells.logits(cells.kernels, 2 * KEY_STRIDE).flatten(2) > 0
            exact = (F.avg_pool2d(shares, 2) > 0.5).flatten(1)[upload(targets.owners, shares)]
            ious = (hard & exact).sum(2) / (hard | exact).sum(2).clamp(min=1)
        factors = upload(quality_factors(targets.grades)[targets.owners], shares)
        wanted = (recall_gains(ious)[..., None] * factors).flatten(0, 1)
        known = upload(targets.known.reshape(-1, 1), shares)
        return {
            "loss_whole_quality": self.loss_quality(
                cells.qualities.flatten(0, 1), wanted, known, avg_factor=len(wanted)
            ),
            "whole_iou": ious.sum() / max(int(np.count_nonzero(targets.owners)), 1),
        }


def _in_windows(logits: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """(N, 4) windows around (N, rows, columns) masks, and their (N, size, size) logits in those."""
    hard, ends = (logits > 0).float(), []
    for span in (hard.amax(1), hard.amax(2)):
        ends += [span.argmax(1), span.shape[1] - span.flip(1).argmax(1)]
    tight = KEY_STRIDE * torch.stack([ends[0], ends[2], ends[1], ends[3]], 1).float()
    boxes = boxes_around(centres(tight), MARGIN * sides(tight) + 2 * KEY_STRIDE)
    steps = (torch.arange(size, device=boxes.device) + 0.5) / size
    image = KEY_STRIDE * constant(logits.shape[:0:-1], logits)
    xs, ys = (
        2 * torch.lerp(boxes[:, i, None], boxes[:, i + 2, None], steps) / image[i] - 1
        for i in (0, 1)
    )
    grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[:, :, None]), -1)
    found = F.grid_sample(logits[:, None], grid, padding_mode="border", align_corners=False)
    return boxes, found[:, 0]
