"""Views on a grid that the user has fixed (thesis 9.1.5 and 9.3.1)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sampfx.errors import InputError
from sampfx.inference.views.view import View
from sampfx.structures.frame import Size
from sampfx.structures.tiles import TileGrid

MAX_SCALE = 16


@dataclass(frozen=True)
class Tiles(TileGrid):
    """A config's `tiling`.

    Attributes:
        scale: Enlarge each tile by this factor, rather than as the model would a photograph.
        whole: Also run on the whole image, for the objects that are longer than the overlap.
        iou_threshold: Of the NMS over all tiles, for a model that does not zoom.
        max_per_img: The most masks of the whole photograph. By default they follow the scene.
        batch_size: The most tiles in one call of the detector. By default the device decides.
    """

    scale: float | None = None
    whole: bool = True
    iou_threshold: float = 0.7
    max_per_img: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = [count for count in (self.max_per_img, self.batch_size) if count is not None]
        if min(counts, default=1) < 1 or not 0 <= self.iou_threshold <= 1:
            raise InputError(f"tiles need counts from 1 and an IoU from 0 to 1; got {self}")
        if self.scale is not None and not 0 < self.scale <= MAX_SCALE:
            raise InputError(
                f"the tiles' scale must be above 0 and at most {MAX_SCALE}; got {self.scale}"
            )

    @classmethod
    def chosen(
        cls, tiling: Mapping[str, Any], tile: int | None = None, scale: float | None = None
    ) -> "Tiles | None":
        """A model's `tiling`, with the caller's side and scale. None if there are no tiles."""
        given: dict[str, Any] = {} if tile is None else {"size": tile, "relative": False}
        fields = {**tiling, **given}
        if unknown := set(fields) - set(cls.__dataclass_fields__):
            raise InputError(f"the model's tiling has no field {min(unknown)!r}")
        if fields.get("size"):
            return cls(**fields) if scale is None else replace(cls(**fields), scale=scale)
        if scale is not None:
            raise InputError("tile_scale needs a tile")
        return None

    def views(self, size: Size) -> list[View]:
        """The tiles row by row, and then the whole photograph."""
        tiles = [View(tuple(box), self.scale) for box in self.windows(*size).tolist()]
        return tiles + [View.whole(size)] * (self.whole and len(tiles) > 1)
