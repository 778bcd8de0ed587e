"""What the network gives for one image, and the way from there to the masks that are asked for.

Shapes: K windows with masks of M x M; J of them with outline fields; a fine map of h x w x C.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.inference.candidates import Candidates
from sampfx.inference.proposals import Proposals
from sampfx.inference.ranking import Ranking
from sampfx.ops.masks.outline_fields import classify_cells
from sampfx.structures.frame import Frame, Size
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks

# Takes soft masks in the input's pixels. Gives the positions of those that it refines, and those.
Refine = Callable[[SoftMasks], tuple[np.ndarray, CompactMasks]]


@dataclass(frozen=True)
class Outputs:
    """Arrays on the host. The network gives them for a batch, as tensors under these names.

    Attributes:
        windows: (K, 4) xyxy in the input's pixels.
        levels: (K,).
        scores: (K,), negative for a window that only fills a place.
        logits: (K, M, M).
        labels: (K,), from a model with a classifier.
        attention: (K,), from such a model: the scores before its classifier.
        object_scores: (K,), from a model that has learnt what whole objects are.
        outlined: (J,) the window of each outline field; -1 for none.
        outline_weights: (J, F, F, C).
        outline_biases: (J, 2F, 2F).
        fine_map: (h, w, C), which those weights judge.
        fine_stride: Its cells' side in pixels.
    """

    windows: np.ndarray
    levels: np.ndarray
    scores: np.ndarray
    logits: np.ndarray
    labels: np.ndarray | None = None
    attention: np.ndarray | None = None
    object_scores: np.ndarray | None = None
    outlined: np.ndarray | None = None
    outline_weights: Any = None
    outline_biases: Any = None
    fine_map: Any = None
    fine_stride: int = 4

    @classmethod
    def of_batch(cls, arrays: Mapping[str, np.ndarray], fine_stride: int) -> list["Outputs"]:
        rows = zip(*arrays.values(), strict=True)
        return [cls(**dict(zip(arrays, row, strict=True)), fine_stride=fine_stride) for row in rows]

    def coarse(self) -> SoftMasks:
        masks = SoftMasks.of(np.nan_to_num(self.windows), self.levels, self.logits)
        if not np.isfinite(self.scores.sum() + self.windows.sum() + masks.grids.values.sum()):
            raise InputError("the model predicts NaN: its training has diverged")
        return masks

    def redrawn(self, masks: SoftMasks, index: np.ndarray) -> SoftMasks:
        """The coarse masks at these positions, on the fine map's cells where they have a field."""
        if self.outlined is None:
            return masks[index]
        fields = np.full(len(masks) + 1, -1)
        fields[self.outlined] = np.arange(len(self.outlined))
        own = np.flatnonzero(fields[index] >= 0)
        chosen, windows = fields[index[own]], masks.windows[index[own]] / self.fine_stride
        field = self.outline_weights[chosen], self.outline_biases[chosen]
        grids, cells = classify_cells(self.fine_map, *field, windows)
        return masks[index].replaced(own, grids, cells * self.fine_stride)

    def pasted(self, frame: Frame, test_cfg: Mapping[str, Any]) -> tuple[np.ndarray, Proposals]:
        """The positions of the windows that have a mask, and those coarse, on the work grid."""
        scaled = self.coarse().scaled(frame.factors(frame.work))
        masks = scaled.paste(frame.work, test_cfg["mask_threshold"])
        usable = np.flatnonzero((self.scores >= 0) & (masks.areas > 0))
        found = Proposals(
            masks.boxes, self.scores, masks, self.labels, object_scores=self.object_scores
        )
        return usable, found[usable]

    def candidates(
        self, frame: Frame, test_cfg: Mapping[str, Any], refine: Refine | None = None
    ) -> Candidates:
        usable, coarse = self.pasted(frame, test_cfg)

        def draw(index: np.ndarray, size: Size) -> CompactMasks:
            soft = self.redrawn(self.coarse(), usable[index])
            return draw_masks(soft, frame, size, test_cfg, refine)

        ranking = Ranking.of(test_cfg, has_superpixels=refine is not None)
        attention = None if self.attention is None else self.attention[usable]
        return Candidates(coarse, frame.input, ranking, draw, attention, len(self.scores))


def draw_masks(
    soft: SoftMasks,
    frame: Frame,
    size: Size,
    test_cfg: Mapping[str, Any],
    refine: Refine | None = None,
) -> CompactMasks:
    """Refine or else paste each mask on a grid of this size, and clean it. The order stays."""
    chosen, refined = refine(soft) if refine else (np.zeros(0, np.int64), None)
    rest = np.setdiff1d(np.arange(len(soft)), chosen)
    masks = soft[rest].scaled(frame.factors(size)).paste(size, test_cfg["mask_threshold"])
    if refined:
        masks = CompactMasks.cat([masks, refined.resize(*size)])[np.append(rest, chosen).argsort()]
    return masks.despeckled() if test_cfg["despeckle"] else masks
