"""The three pixel grids of one image, and the way between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Size = tuple[int, int]


@dataclass(frozen=True)
class Frame:
    """Each a (height, width).

    Attributes:
        input: What the network sees, without padding. Windows and targets are in its pixels.
        work: The same view, but no larger than the original. Superpixels are made here.
        photo: The original, in whose pixels predictions are given.
    """

    input: Size
    work: Size
    photo: Size

    @classmethod
    def of(cls, metainfo: Mapping[str, Any]) -> "Frame":
        """Read the metainfo of an mmdet data sample."""
        height, width = metainfo["img_shape"][:2]
        x_scale, y_scale = (max(scale, 1) for scale in metainfo.get("scale_factor", (1, 1))[:2])
        work = max(round(height / y_scale), 1), max(round(width / x_scale), 1)
        photo = metainfo.get("ori_shape", (height, width))
        return cls((height, width), work, (photo[0], photo[1]))

    @classmethod
    def unpadded(cls, metainfo: Mapping[str, Any]) -> "Frame":
        """That of a whole photograph. After a `Pad`, as in RTMDet, `img_shape` includes padding."""
        if "scale_factor" not in metainfo:
            return cls.of(metainfo)
        sides = zip(metainfo["ori_shape"], metainfo["scale_factor"][1::-1], strict=False)
        scaled = [max(round(side * scale), 1) for side, scale in sides]
        return cls.of({**metainfo, "img_shape": [*map(min, scaled, metainfo["img_shape"])]})

    def factors(self, size: Size) -> np.ndarray:
        """(4,) that take xyxy boxes from the input to another grid of the same view."""
        return np.array([size[1] / self.input[1], size[0] / self.input[0]] * 2)
