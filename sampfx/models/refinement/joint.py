"""A refinement head on another detector's features, for the masks that it predicts.

Shapes: N masks; G objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mmdet.registry import MODELS
from scipy import ndimage, special
from torch import Tensor

from sampfx.datasets.coarsening import coarsen
from sampfx.datasets.superpixel_maps import SuperpixelGenerator
from sampfx.models.layers.building import build_part
from sampfx.models.refinement.base import Evidence
from sampfx.models.window_heads.prompted_head import mask_windows
from sampfx.models.wrappers.whole_weights import WholeWeights
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import SuperpixelStack

MIN_IOU = 0.5  # from which a predicted mask learns an object
MIN_OVERLAP = 0.3  # of a refined mask with the given one


@dataclass(frozen=True)
class Picture:
    """What a detector saw of an image.

    Attributes:
        rgb: (H, W, 3) uint8, without padding.
        features: (h, w, C), the detector's finest map.
        cell: The height and width of its cells in the pixels of `rgb`.
        metainfo: Of the data sample.
    """

    rgb: np.ndarray
    features: Tensor
    cell: tuple[float, float]
    metainfo: dict


@MODELS.register_module()
class JointRefinement(WholeWeights):
    """A refinement for `RefinedDetector` that trains on the detector's own features.

    It learns to correct the detector's masks. It also learns from annotations that were coarsened
    on purpose, because an untrained detector has no useful masks yet.

    Args:
        in_channels: The channels of the first map that the detector's `extract_feat` returns.
        superpixels: The arguments of `SuperpixelGenerator`.
        head: The config of the refinement head. The default is `SuperpixelRefinementHead`.
        per_window: Each mask uses the superpixel map that has closest to this many superpixels in
            the mask's window.
        mask_size: Each mask is sampled on a grid of this side, and blurred by one cell, to give the
            mask prior.
        samples: The most predicted masks, and the most coarsened annotations, that training takes
            from an image.
    """

    IS_ADDITION = True

    def __init__(
        self,
        in_channels: int,
        superpixels: dict,
        head: dict | None = None,
        per_window: int = 200,
        mask_size: int = 40,
        samples: Sequence[int] = (16, 8),
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.per_window, self.mask_size, self.samples = per_window, mask_size, samples
        self.superpixels = SuperpixelGenerator(**superpixels)
        known = {"maps": len(self.superpixels.counts), "fine_channels": in_channels}
        self.head = build_part({"type": "SuperpixelRefinementHead", **(head or {})}, **known)

    def loss(
        self, picture: Picture, predicted: CompactMasks, truth: CompactMasks
    ) -> dict[str, Tensor]:
        """Both sets of masks have the picture's size, and `predicted` is best first."""
        random = np.random.default_rng(np.random.randint(2**31))  # which the runner has seeded
        ious = np.pad(predicted.iou(truth), ((0, 0), (1, 0)), constant_values=MIN_IOU)
        matches = ious.argmax(1) - 1
        hits = np.flatnonzero(matches >= 0)[: self.samples[0]]
        drawn = random.permutation(np.flatnonzero(truth.areas))[: self.samples[1]]
        given = CompactMasks.cat([predicted[hits], coarsen(truth[drawn], random)])
        return self.head.loss(*self._inputs(picture, given), truth, np.append(matches[hits], drawn))

    def refine(self, picture: Picture, masks: CompactMasks) -> CompactMasks:
        """Refine masks of any size that show the same view. One that would be lost is kept."""
        given = masks.resize(*picture.rgb.shape[:2])
        refined = self.head.predict(*self._inputs(picture, given))
        index = np.arange(len(masks))
        usable = refined.paired_iou(given, index, index) > MIN_OVERLAP
        both = CompactMasks.cat([masks, refined.resize(masks.height, masks.width)])
        return both[index + len(masks) * usable]

    def _inputs(self, picture: Picture, masks: CompactMasks) -> tuple[Evidence, SoftMasks]:
        stack = SuperpixelStack(self.superpixels(picture.rgb, picture.metainfo), picture.rgb)
        windows, shares = mask_windows(masks, self.mask_size)
        counts = sides(windows).prod(1, keepdims=True) * stack.counts / np.prod(stack.size)
        maps = np.abs(np.log(counts / self.per_window)).argmin(1)
        priors = ndimage.uniform_filter(shares, (1, 3, 3), mode="constant").clip(0.02, 0.98)
        coarse = SoftMasks.of(windows, maps, special.logit(priors))
        return Evidence(stack, picture.features, picture.cell), coarse
