"""A detector's `test_cfg`, and the work that it asks of the network."""

import math
from collections.abc import Mapping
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
    "zoom": None,
    "outlines": None,
    "despeckle": False,
    "min_object_score": 0.15,
    "object_score": None,
    "category_ids": None,
}
# A few masks are chosen from as many windows as so many would be.
MIN_MASKS = 50


class Budget(NamedTuple):
    """How much of everything the network does for an image. It decides all shapes."""

    masks: int
    windows: int
    second_pass: int
    alternatives: int
    outlines: int

    @classmethod
    def of(cls, test_cfg: Mapping[str, Any], second_pass: int) -> "Budget":
        """With `windows_per_mask`, fewer masks get fewer windows, and less of the rest too.

        `windows` then counts those of the second pass and the alternatives as well.
        """
        masks, ratio = test_cfg["max_per_img"], test_cfg["windows_per_mask"]
        windows = most = max(test_cfg["windows"], masks)
        if ratio:
            windows = min(math.ceil(ratio * max(masks, MIN_MASKS)), most)
        rest = second_pass, test_cfg["alternatives"]
        # The best windows need the further work most, so it shrinks more slowly than they do.
        further = [math.ceil(count * math.sqrt(windows / most) - 1e-9) for count in rest]
        outlines = test_cfg["outlines"] or most + sum(further)
        if ratio:
            outlines = min(outlines, max(masks, MIN_MASKS))
            windows = min(windows, max(most - sum(rest), most // 2))
        return cls._make([masks, windows, *further, outlines if test_cfg["refine"] else 0])

    def times(self, share: float) -> "Budget":
        """That of a closer or a crowded view. No stage that had any work is left without."""
        return Budget(*(math.ceil(count * share - 1e-9) for count in self))


def checked_settings(name: str, given: Mapping | None, defaults: Mapping) -> dict[str, Any]:
    """The defaults with the given fields in their place. An unknown field is an error."""
    if unknown := sorted(set(given or {}) - set(defaults)):
        raise InputError(f"{name} has no field {unknown[0]!r}; it takes {', '.join(defaults)}")
    settings = {**defaults, **(given or {})}
    for field in ("nms", "refined_nms"):
        Suppression.of(settings.get(field), f"{name}.{field}")
    if settings.get("zoom") not in (None, 1, 2, 4):
        raise InputError(f"{name}.zoom must be 1, 2, 4 or None; got {settings['zoom']}")
    return settings
