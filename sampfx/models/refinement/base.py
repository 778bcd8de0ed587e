"""What every refinement head takes and gives. It works on one image at a time."""

from dataclasses import dataclass

import numpy as np
from mmengine.model import BaseModule
from torch import Tensor

from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import outline_lengths
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import SuperpixelStack


@dataclass(frozen=True)
class Evidence:
    """What a refinement head knows of an image. It does not know who made the coarse masks.

    Their windows are in the pixels of the superpixel maps, and their `levels` name those maps.

    Attributes:
        features: (h, w, C), starting at the image's top left corner.
        cell: The height and width of a feature cell in pixels.
    """

    superpixels: SuperpixelStack
    features: Tensor
    cell: tuple[float, float]


class BaseRefinementHead(BaseModule):
    """The base class of refinement heads, which fit coarse masks to superpixels.

    A subclass implements `loss` and `predict`.

    Args:
        maps: The number of superpixel maps. The detector supplies it.
        fine_channels: The channels of the fine map. The detector supplies them.
        max_thickness: Refine only thin, small or intricate masks, which are those of at most this
            thickness. A mask's thickness is its area divided by half the length of its outline, in
            pixels of the superpixel maps. None refines all masks.
    """

    def __init__(
        self,
        maps: int,
        fine_channels: int,
        max_thickness: float | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.maps, self.fine_channels, self.max_thickness = maps, fine_channels, max_thickness

    def loss(
        self, evidence: Evidence, coarse: SoftMasks, truth: CompactMasks, gt_indices: np.ndarray
    ) -> dict[str, Tensor]:
        """Coarse mask n should become `truth[gt_indices[n]]`."""
        raise NotImplementedError

    def predict(self, evidence: Evidence, coarse: SoftMasks) -> CompactMasks:
        raise NotImplementedError

    def chooses(self, coarse: SoftMasks, size: tuple[int, int]) -> np.ndarray:
        """The positions of the masks that are worth refining, on maps of this size."""
        if self.max_thickness is None:
            return np.arange(len(coarse))
        masks = coarse.paste(size)
        return np.flatnonzero(2 * masks.areas <= self.max_thickness * outline_lengths(masks))
