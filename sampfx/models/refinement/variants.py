"""The refinements that the thesis tried and rejected (tables 5.3 and 5.10)."""

from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor

from sampfx.models.refinement.superpixel_head import SuperpixelRefinementHead
from sampfx.ops.masks.pixel_bilateral import pixel_bilateral_masks
from sampfx.structures.masks import CompactMasks
from sampfx.structures.superpixel_stack import Candidates, SuperpixelStack


@MODELS.register_module()
class WeightingRefinementHead(SuperpixelRefinementHead):
    """A `SuperpixelRefinementHead` that uses the mask prior as a weight (thesis table 5.3).

    It multiplies the normalised features by the prior, instead of taking the prior as an input.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        del self.from_prior

    def _fuse(self, features: Tensor, priors: Tensor) -> Tensor:
        # The first layer has been applied already, and its bias must not be weighted.
        return torch.lerp(self.from_features.get_parameter("1.bias"), features.float(), priors)


@MODELS.register_module()
class PixelBilateralRefinementHead(SuperpixelRefinementHead):
    """A `SuperpixelRefinementHead` whose bilateral filter works on pixels (thesis table 5.10).

    The weights are the same, so it loads that head's checkpoints.
    """

    def _masks(
        self, stack: SuperpixelStack, candidates: Candidates, scores: np.ndarray, levels: np.ndarray
    ) -> CompactMasks:
        if self.bilateral is None:
            return super()._masks(stack, candidates, scores, levels)
        lists = scores, candidates.offsets, candidates.members, levels
        packed = pixel_bilateral_masks(
            *lists, stack.labels, stack.boxes, stack.rgb, self.bilateral, self.threshold
        )
        return CompactMasks(packed, *stack.size)
