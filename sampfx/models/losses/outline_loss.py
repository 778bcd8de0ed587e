"""The loss of the heads that refine masks. Shapes: N masks on grids of H x W."""

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor


@MODELS.register_module()
class OutlineLoss(BaseModule):
    """A mask loss for refinement heads: 1 - IoU, plus a cross entropy.

    The cross entropy is divided by the length of the true outline, so that it does not depend on
    the object's size.

    Args:
        edge_weight: The weight of a cell on the true outline, relative to other cells. A higher
            weight recalls more of that outline, but teaches a head to leave specks where it is
            unsure.
        loss_weight: A factor on the whole loss.
    """

    def __init__(
        self, edge_weight: float = 1.0, loss_weight: float = 1.0, init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.edge_weight, self.loss_weight = edge_weight, loss_weight

    def forward(self, logits: Tensor, shares: Tensor, avg_factor: float) -> Tensor:
        inside = (shares > 0.5).float()[:, None]
        edges = (F.max_pool2d(inside, 3, 1, 1) + F.max_pool2d(-inside, 3, 1, 1))[:, 0]
        errors = F.binary_cross_entropy_with_logits(logits, shares, reduction="none")
        # A part that is missed whole is the window head's fault, and must not drown the rest.
        errors = torch.lerp(errors.log1p() / self.edge_weight, errors, edges).sum((1, 2))
        losses = 0.7 * (1 - soft_iou(logits.sigmoid(), shares)) + errors / (edges.sum((1, 2)) + 32)
        return self.loss_weight * losses.sum() / avg_factor


def soft_iou(first: Tensor, second: Tensor) -> Tensor:
    """(N,) for two sets of (N, H, W) masks with values in [0, 1]. Two empty masks have 1."""
    shared = (first * second).sum((1, 2))
    return (shared + 1) / ((first + second).sum((1, 2)) - shared + 1)
