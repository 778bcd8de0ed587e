"""Which photographs a `Proposer` cuts into tiles: as it is told, as its model says, or unasked."""

import logging
from typing import Any

from sampfx.apis.backends import Backend
from sampfx.errors import InputError
from sampfx.inference.dense_scenes import closer_tile
from sampfx.inference.detections import Detections
from sampfx.inference.tiling import Tiler, check_scale
from sampfx.structures.tiles import TileGrid, smallest_tile

logger = logging.getLogger(__name__)

# A photograph is large if the test pipeline would shrink it by more than this.
MAX_SHRINKING = 1.5
# Tiles that are not asked for grow beyond the input size rather than exceed this number.
MAX_TILES = 16
# Each tile of a dense scene adds so many proposals to the budget, unless `top` sets that.
PER_DENSE_TILE = 500


class TileChoice:
    """`tile`, `scale` and `top` are the `Proposer`'s arguments.

    Attributes:
        settings: Those of every `Tiler` that it makes.
        always: The tiler of all photographs, if the caller or the model has chosen one.
        looks_closer: Whether dense scenes get tiles.
    """

    def __init__(
        self, backend: Backend, tile: int | None, scale: float | None, top: int | None
    ) -> None:
        self.tile, self.top, self.tiles_large = tile, top, backend.tiles_large
        self.settings = _chosen_tiling(dict(backend.tiling), tile, scale)
        test_cfg = backend.test_cfg
        self.scale, self._has_warned = self.settings.pop("scale", None), False
        budget = self.settings.get("max_per_img") or test_cfg.get("max_per_img", 1000)
        self.settings["max_per_img"] = max(top or 0, budget)
        self.always = Tiler(**self.settings) if "size" in self.settings else None
        # A model that has learnt its threshold has chosen its tiles too.
        is_free = tile is None and self.always is None and test_cfg.get("object_score") is None
        self.looks_closer = is_free and self.tiles_large and bool(test_cfg.get("closer_look"))

    def if_large(self, height: int, width: int, input_size: int) -> Tiler | None:
        """What happens without a choice of tiles. The first large photograph is reported."""
        if self.tile is not None or max(height, width) <= MAX_SHRINKING * input_size:
            return None
        if self.tiles_large:
            side = smallest_tile(height, width, input_size, MAX_TILES)
            tiler = Tiler(size=side, **self.settings)
            outcome = f"is cut into tiles of {side}, each seen at {input_size} pixels"
            advice = "a smaller --tile finds smaller objects, and --tile 0 is faster"
        else:
            tiler, outcome = None, f"is shrunk to {input_size} pixels"
            advice = "--tile PIXELS keeps its small objects"
        if not self._has_warned:
            self._has_warned = True
            logger.warning("A photograph of %dx%d %s: %s", width, height, outcome, advice)
        return tiler

    def if_dense(self, found: Detections, side: int, input_size: int) -> Tiler | None:
        """Judge a first result, for which `side` pixels of the photograph filled the input."""
        masks = found.masks
        assert masks is not None
        if (tile := closer_tile(masks, found.scores, side, input_size)) is None:
            return None
        settings = dict(self.settings)
        if self.top is None:
            count = len(TileGrid(tile).windows(masks.height, masks.width))
            settings["max_per_img"] = max(settings["max_per_img"], PER_DENSE_TILE * count)
        return Tiler(size=tile, **settings)


def _chosen_tiling(tiling: dict[str, Any], tile: int | None, scale: float | None) -> dict[str, Any]:
    """A model's tiling with the caller's choices, and without `size` if there are no tiles."""
    if tile is not None:
        tiling |= {"size": tile, "relative": False}
    if not tiling.get("size"):
        tiling.pop("size", None)
    if scale is not None:
        if "size" not in tiling:
            raise InputError("tile_scale needs a tile")
        tiling["scale"] = scale
    check_scale(tiling.get("scale"))
    if unknown := set(tiling) - {"scale", *Tiler.__dataclass_fields__}:
        raise InputError(f"the model's tiling has no field {min(unknown)!r}")
    return tiling
