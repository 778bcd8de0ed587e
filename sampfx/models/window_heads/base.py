"""What every window head takes and gives. Shapes: B images; N windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModule
from torch import Tensor

from sampfx.errors import InputError
from sampfx.models.device.transfers import upload
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import Pyramid, WindowMasks, Windows, fitting_levels


@dataclass(frozen=True)
class Positives:
    """The masks of a training step's windows on objects, and the same windows on the host."""

    masks: WindowMasks
    samples: Samples

    def joined(self, other: "Positives") -> "Positives":
        masks = WindowMasks.join([self.masks, other.masks], 1)
        return Positives(masks, Samples.cat([self.samples, other.samples]))


class BaseWindowHead(BaseModule):
    """The base class of window heads, which predict a mask and a score in each window.

    A subclass implements `segment` and `loss`, and sets the attributes `assigner` and `sampler`.

    Args:
        levels: The strides of the levels. The detector supplies them.
        in_channels: The channels of each level. The detector supplies them.
        fine_channels: The channels of the fine map. The detector supplies them.
    """

    assigner: Any
    sampler: Any
    # So many of the best masks are made again, in a window fitted to them.
    second_looks = 0
    # The sides of a window over those of the object that it should hold.
    margin = 1.25

    def __init__(
        self,
        levels: Sequence[int],
        in_channels: Sequence[int],
        fine_channels: int,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.levels, self.in_channels = list(levels), list(in_channels)
        self.fine_channels = fine_channels

    def segment(self, pyramid: Pyramid, windows: Windows, kinds: Tensor | int = 0) -> WindowMasks:
        """A mask and a score for each window, in their order."""
        raise NotImplementedError

    def loss(
        self, pyramid: Pyramid, samples: Samples, objects: Sequence[Objects]
    ) -> tuple[dict[str, Tensor], Positives]:
        """The losses on what `sample` gave."""
        raise NotImplementedError

    def predict(self, pyramid: Pyramid, windows: Windows, count: int) -> WindowMasks:
        """The masks of each image's windows. A head may keep only the best `count`."""
        return self.segment(pyramid, windows)

    def sample(self, proposed: Windows, objects: Sequence[Objects]) -> Samples:
        """The windows of a training step. Those on objects come first."""
        columns = [proposed.boxes, proposed.levels[:, None], proposed.scores[:, None]]
        parts = []
        for n, rows in enumerate(np.split(torch.cat(columns, 1).cpu().numpy(), len(objects))):
            if not np.isfinite(rows).all():
                raise InputError("the SOAM predicts NaN: the training has diverged")
            rows = rows[rows[:, 5] >= 0]
            own = Samples.of(rows[:, :4], np.full(len(rows), -1), levels=rows[:, 4].astype(int))
            own = self.sampler.sample(own, objects[n], self.assigner)
            parts.append(replace(own, images=np.full(len(own), n)))
        samples = Samples.cat(parts)
        return samples[np.argsort(samples.gt_indices < 0, kind="stable")]

    def windows_of(self, samples: Samples, like: Tensor) -> tuple[Windows, Tensor]:
        """The samples as windows on a tensor's device, and their (N,) kinds."""
        boxes = upload(samples.boxes, like)
        images, levels, kinds = upload(
            np.stack([samples.images, samples.levels, samples.kinds]), like
        )
        levels = torch.where(levels < 0, fitting_levels(boxes, self.levels), levels)
        return Windows(boxes, images, levels, torch.ones_like(boxes[:, 0])), kinds
