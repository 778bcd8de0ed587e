"""What every SOAM takes and gives. Shapes: B images, each with P points on all levels."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmengine.model import BaseModule
from torch import Tensor

from sampfx.structures.objects import Objects
from sampfx.structures.windows import Pyramid, Windows


@dataclass(frozen=True)
class Attention:
    """The scored window of each of B * P points, in the order of `grid_windows`, and its logits."""

    windows: Windows
    logits: Tensor


class BaseSOAMHead(BaseModule):
    """The base class of attention modules, which score a window at every point of a pyramid.

    A subclass implements `forward` and `loss`.

    Args:
        levels: The strides of the levels. The detector supplies them.
        in_channels: The channels of each level. The detector supplies them.
    """

    # Whether the points are the corners of the cells, and not their centres.
    ON_CORNERS = True

    def __init__(
        self, levels: Sequence[int], in_channels: Sequence[int], init_cfg: dict | None = None
    ) -> None:
        super().__init__(init_cfg)
        self.levels, self.in_channels = list(levels), list(in_channels)

    def forward(self, pyramid: Pyramid) -> Attention:
        raise NotImplementedError

    def loss(
        self, pyramid: Pyramid, attention: Attention, objects: Sequence[Objects]
    ) -> dict[str, Tensor]:
        raise NotImplementedError

    def select(self, windows: Windows, count: int, batch: int) -> Windows:
        """About `count` of each image's windows, best first."""
        return windows.best(count, batch)

    def level_shapes(self, pyramid: Pyramid) -> list[tuple[int, int]]:
        """The rows and columns of each level's points."""
        more = int(self.ON_CORNERS)
        return [(m.shape[2] + more, m.shape[3] + more) for m in pyramid.maps]
