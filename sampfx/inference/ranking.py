"""From a network's scores to the order of an image's proposals, as its `test_cfg` says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sampfx.inference.proposals import Proposals
from sampfx.inference.suppression import Suppression

# The root of a mask's area, over the image's longer side, at which `size_power` has no effect.
NEUTRAL_SIZE = 1 / 13


@dataclass(frozen=True)
class Ranking:
    """docs/components.md describes the fields."""

    nms: Suppression = Suppression()
    refined_nms: Suppression = Suppression()
    copy_iou: float | None = None
    size_power: float = 0.0

    @classmethod
    def of(cls, test_cfg: Mapping[str, Any], has_superpixels: bool = False) -> "Ranking":
        refined = Suppression.of(test_cfg.get("refined_nms") if has_superpixels else None)
        nms = Suppression.of(test_cfg["nms"])
        return cls(nms, refined, test_cfg["copy_iou"], test_cfg["size_power"])

    def __call__(self, found: Proposals, limit: int) -> tuple[np.ndarray, Proposals]:
        """The positions of at most `limit` masks, best first, and those with their final scores."""
        scores, wholes = found.scores, found.object_scores
        if self.size_power and found.labels is None:
            shares = found.compact.areas**0.5 / max(found.size) / NEUTRAL_SIZE
            scores = np.minimum(scores * shares**self.size_power, 1)
        kept, lowered = self.nms(found.compact, scores, limit, self.copy_iou)
        if wholes is not None:
            # An object must be whole, and a good proposal by its score before NMS.
            wholes = np.sqrt(wholes * scores)[kept].astype(np.float32)
        return kept, replace(found[kept], scores=lowered.astype(np.float32), object_scores=wholes)

    def after_refinement(self, found: Proposals) -> Proposals:
        """Without the masks that it has emptied, or has made the same."""
        if not (areas := found.compact.areas).all():
            found = found[areas > 0]
        if self.refined_nms.type is None:
            return found
        kept, scores = self.refined_nms(found.compact, found.scores, len(found))
        return replace(found[kept], scores=scores.astype(np.float32))
