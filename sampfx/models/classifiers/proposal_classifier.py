"""The classifier behind the proposals (thesis chapter 9), small enough for a few photographs.

Shapes: N masks; D channels of appearance; P components; R centres; C classes.
"""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor

from sampfx.models.classifiers.mask_features import MEASURES, MaskFeatures

# Of the Gaussian kernel, on appearance whose variance is 1 in all.
SHARPNESS = 0.7


@MODELS.register_module()
class ProposalClassifier(BaseModule):
    """Judges masks by their likeness to stored ones, and by their measures.

    A score is the chance that the mask lies on wanted objects, times the chance that it then
    outlines exactly one. Parts and clumps thus teach what the objects look like, where one
    classifier would take them for background. `sampfx adapt` fits it; it has no gradient.

    Args:
        in_channels: D, as `pool_features` or a `SemanticClassifier` gives them.
        components: P, to which the appearance is projected.
        num_centres: R.
    """

    mean: Tensor
    projection: Tensor
    centres: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self,
        in_channels: int,
        components: int,
        num_centres: int,
        num_classes: int = 1,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.register_buffer("mean", torch.zeros(in_channels))
        self.register_buffer("projection", torch.zeros(in_channels, components))
        self.register_buffer("centres", torch.zeros(num_centres, components))
        self.register_buffer("weight", torch.zeros(num_centres + MEASURES, 2 + num_classes))
        self.register_buffer("bias", torch.zeros(2 + num_classes))

    def config(self) -> dict[str, Any]:
        return {
            "type": type(self).__name__,
            "in_channels": self.projection.shape[0],
            "components": self.projection.shape[1],
            "num_centres": len(self.centres),
            "num_classes": len(self.bias) - 2,
        }

    def forward(self, features: MaskFeatures) -> tuple[Tensor, Tensor]:
        """(N,) scores and labels."""
        likeness = kernel(self.project(features), self.centres)
        logits = torch.cat([likeness, features.measures], 1) @ self.weight + self.bias
        return logits[:, 0].sigmoid() * logits[:, 1].sigmoid(), logits[:, 2:].argmax(1)

    def project(self, features: MaskFeatures) -> Tensor:
        """(N, P)."""
        return (features.appearance - self.mean) @ self.projection


def kernel(points: Tensor, centres: Tensor) -> Tensor:
    """(N, R) likeness, from 0 to 1."""
    lengths = points.square().sum(1, keepdim=True) + centres.square().sum(1)
    return (SHARPNESS * (2 * points @ centres.mT - lengths)).exp()
