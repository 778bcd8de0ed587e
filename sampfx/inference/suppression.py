"""Mask NMS as a config's `nms` describes it, in mmcv's words."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sampfx.errors import InputError
from sampfx.structures.masks import CompactMasks

# For each type and method, the fields that it needs and those that it may have.
KINDS = {
    ("nms", None): ({"iou_threshold"}, {"min_score"}),
    ("soft_nms", "gaussian"): ({"sigma"}, {"min_score"}),
    ("soft_nms", "linear"): ({"iou_threshold"}, {"min_score"}),
}


@dataclass(frozen=True)
class Suppression:
    """Without a `type`, it only keeps the best."""

    type: str | None = None
    iou_threshold: float = 0.0
    sigma: float | None = None
    min_score: float = 0.0

    @classmethod
    def of(cls, config: Mapping | None, name: str = "nms") -> "Suppression":
        """A `sigma` alone means soft NMS, and an `iou_threshold` alone hard NMS."""
        if not config:
            return cls()
        fields = {key: value for key, value in config.items() if value is not None}
        kind = fields.pop("type", "soft_nms" if "sigma" in fields else "nms")
        usual = None if kind == "nms" else "gaussian" if "sigma" in fields else "linear"
        method = fields.pop("method", usual)
        if (kind, method) not in KINDS:
            raise InputError(f"{name} must be nms, or soft_nms by the gaussian or linear method")
        needed, allowed = KINDS[kind, method]
        if not needed <= set(fields) <= needed | allowed:
            raise InputError(
                f"{name}: {method or 'hard'} NMS takes {min(needed)} and min_score; got "
                f"{', '.join(fields) or 'neither'}. `_delete_=True` drops those of a base config"
            )
        return cls(kind, **fields)

    def __call__(
        self, masks: CompactMasks, scores: np.ndarray, limit: int, copy_iou: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions and scores of at most `limit` masks, best first.

        Args:
            copy_iou: Above it, Gaussian soft NMS also scales by `1 - IoU`. Its own factor leaves a
                copy of a good mask ahead of many other objects.
        """
        if self.type == "soft_nms":
            above = (copy_iou or 1.0) if self.sigma else self.iou_threshold
            kept, scores = masks.soft_nms(scores, self.sigma, limit, above)
        else:
            best = np.argsort(-scores, kind="stable")[:limit]
            kept = masks.nms(scores, self.iou_threshold, limit) if self.type else best
            scores = scores[kept]
        return kept[scores >= self.min_score], scores[scores >= self.min_score]
