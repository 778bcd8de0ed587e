"""Fit a detector's backbone and the parts that read its maps to each other."""

from collections.abc import Sequence
from typing import Any

from sampfx.errors import InputError
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.backbones.timm_backbone import TimmBackbone
from sampfx.models.layers.building import build_part, part_class
from sampfx.models.necks.any_pyramid import AnyPyramid
from sampfx.models.necks.light_pyramid import FINE_STRIDE, LightPyramid
from sampfx.models.necks.residual_pyramid import ResidualPyramid


def build_backbone(
    config: dict, levels: Sequence[int], neck: dict, whole_head: dict | None
) -> tuple[Any, dict, dict | None]:
    """The backbone, and the configs of the two other parts.

    A `TimmBackbone` gets the neck's strides, and those parts get its widths, so that a config
    changes nothing but the backbone.
    """
    is_frozen = issubclass(part_class(config), FrozenBackbone)
    inner = config["backbone"] if is_frozen else config
    if not issubclass(part_class(inner), TimmBackbone):
        takes_levels = getattr(part_class(config), "TAKES_LEVELS", False)
        known = {"levels": list(levels)} if takes_levels else {}
        return build_part({**known, **config}), neck, whole_head
    inner = {**inner, "strides": inner.get("strides") or _strides(neck, levels)}
    backbone = build_part({**config, "backbone": inner} if is_frozen else inner)
    widths = {"in_channels": (backbone.network if is_frozen else backbone).channels}
    # An mmdet neck inside `AnyPyramid` reads the maps first.
    changes = {"neck": {**neck["neck"], **widths}} if neck.get("neck") else widths
    return backbone, {**neck, **changes}, whole_head and {**whole_head, **widths}


def _strides(neck: dict, levels: Sequence[int]) -> list[int]:
    kind = part_class(neck)
    if kind is ResidualPyramid:
        return [*kind.STRIDES, *[24] * any(level % 24 == 0 for level in levels)]
    if kind is AnyPyramid and not neck.get("neck"):
        return list(neck.get("strides", (4, 8, 16, 32, 64)))
    if kind in (AnyPyramid, LightPyramid):
        widths = (neck.get("neck") or neck).get("in_channels") or range(4)
        return [FINE_STRIDE << step for step in range(len(widths))]
    raise InputError(f"give TimmBackbone the `strides` of the maps that {kind.__name__} takes")
