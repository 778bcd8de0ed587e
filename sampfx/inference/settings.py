"""A detector's `test_cfg`, and the work that it asks of the network."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sampfx.errors import InputError
from sampfx.inference.suppression import Suppression

TEST_DEFAULTS: dict[str, Any] = {
    "windows": 1000,
    "max_per_img": 1000,
    "mask_threshold": 0.5,
    "nms": None,
    "refine": True,
    "copy_iou": None,
    "size_power": 0.0,
    "windows_per_mask": None,
    "window_growth": 0.0,
    "alternatives": 0,
    "closer_look": None,
    "outlines": None,
    "despeckle": False,
    "min_object_score": 0.15,
    "object_score": None,
    "category_ids": None,
}
# A few masks are chosen from as many windows as so many would be.
MIN_MASKS = 50


@dataclass(frozen=True)
class CloserLook:
    """Tiles of the input that the network sees again, enlarged, where it expects tiny objects.

    Attributes:
        tiles: Of each image.
        size: A tile's side after enlarging it by `zoom`.
        max_side: Of a window that counts as tiny, in pixels of the input.
        windows: Of each tile.
        weight: The factor on the scores of their masks.
    """

    tiles: int = 2
    size: int = 448
    zoom: float = 1.75
    max_side: float = 48.0
    windows: int = 200
    weight: float = 1.0


class Budget(NamedTuple):
    """How much of everything the network does for an image. It decides all shapes."""

    masks: int
    windows: int
    second_pass: int
    alternatives: int
    tiles: int
    tile_windows: int
    outlines: int

    @classmethod
    def of(cls, test_cfg: Mapping[str, Any], second_pass: int) -> "Budget":
        """With `windows_per_mask`, fewer masks get fewer windows, and less of the rest too.

        `windows` then counts those of the second pass, the alternatives and the tiles as well.
        """
        masks = test_cfg["max_per_img"]
        windows = most = max(test_cfg["windows"], masks)
        if is_short(test_cfg):
            windows = math.ceil(test_cfg["windows_per_mask"] * max(masks, MIN_MASKS))
        closer = CloserLook(**(test_cfg["closer_look"] or {"tiles": 0}))
        rest = second_pass, test_cfg["alternatives"], closer.tiles, closer.windows
        # The best windows need the further work most, so it shrinks more slowly than they do.
        further = [math.ceil(count * math.sqrt(windows / most) - 1e-9) for count in rest]
        outlines = test_cfg["outlines"] or most + sum(further[:2])
        if test_cfg["windows_per_mask"]:
            outlines = min(outlines, max(masks, MIN_MASKS))
            spent = second_pass + test_cfg["alternatives"] + closer.tiles * closer.windows
            windows = min(windows, max(most - spent, most // 2))
        return cls._make([masks, windows, *further, outlines if test_cfg["refine"] else 0])


def is_short(test_cfg: Mapping[str, Any]) -> bool:
    """Whether so few masks are asked for that they get only a part of the work."""
    if not (ratio := test_cfg.get("windows_per_mask")):
        return False
    masks = test_cfg["max_per_img"]
    return ratio * max(masks, MIN_MASKS) < max(test_cfg["windows"], masks)


def checked_settings(name: str, given: Mapping | None, defaults: Mapping) -> dict[str, Any]:
    """The defaults with the given fields in their place. An unknown field is an error."""
    if unknown := sorted(set(given or {}) - set(defaults)):
        raise InputError(f"{name} has no field {unknown[0]!r}; it takes {', '.join(defaults)}")
    settings = {**defaults, **(given or {})}
    for field in ("nms", "refined_nms"):
        Suppression.of(settings.get(field), f"{name}.{field}")
    if closer := settings.get("closer_look"):
        checked_settings(f"{name}.closer_look", closer, vars(CloserLook()))
    return settings
