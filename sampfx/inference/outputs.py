"""What the network gives for one image, and the way from there to the masks that are asked for.

Shapes: K windows with masks of M x M; J of them with outline fields; a fine map of h x w x C.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.inference.detections import Detections
from sampfx.inference.suppression import Suppression
from sampfx.ops.outline_fields import classify_cells
from sampfx.structures.frame import Frame, Size
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks

# The root of a mask's area, over the image's longer side, at which `size_power` has no effect.
NEUTRAL_SIZE = 1 / 13
# Takes soft masks in the input's pixels and their pasted selves, and gives the latter refined.
Refine = Callable[[SoftMasks, CompactMasks], CompactMasks]


@dataclass(frozen=True)
class Outputs:
    """Arrays on the host. The network gives them for a batch, as tensors under these names.

    Attributes:
        windows: (K, 4) xyxy in the input's pixels.
        levels: (K,).
        scores: (K,), negative for a window that only fills a place.
        logits: (K, M, M).
        labels: (K,), from a model with a classifier.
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

    def ranked(self, frame: Frame, test_cfg: Mapping[str, Any]) -> tuple[SoftMasks, Detections]:
        """The masks that survive NMS, best first and in the input's pixels, and their scores."""
        coarse = self.coarse()
        scaled = coarse.scaled(frame.factors(frame.work))
        masks = scaled.paste(frame.work, test_cfg["mask_threshold"])
        usable = np.flatnonzero((self.scores >= 0) & (masks.areas > 0))
        suppress, scores = Suppression.of(test_cfg["nms"]), self.scores[usable]
        if test_cfg["size_power"] and self.labels is None:
            shares = masks.areas[usable] ** 0.5 / max(frame.work) / NEUTRAL_SIZE
            scores = np.minimum(scores * shares ** test_cfg["size_power"], 1)
        limits = test_cfg["max_per_img"], test_cfg["copy_iou"]
        kept, lowered = suppress(masks[usable], scores, *limits)
        index, wholes = usable[kept], None
        if self.object_scores is not None:
            # An object must be whole, and a good proposal by its score before NMS.
            wholes = np.sqrt(self.object_scores[index] * scores[kept]).astype(np.float32)
        labels = np.zeros(len(index), np.int64) if self.labels is None else self.labels[index]
        found = Detections(coarse.windows[index], lowered, labels, object_scores=wholes)
        return self.redrawn(coarse, index), found


def draw_masks(
    soft: SoftMasks,
    frame: Frame,
    size: Size,
    test_cfg: Mapping[str, Any],
    refine: Refine | None = None,
) -> CompactMasks:
    """Paste, refine and clean masks on a grid of this size. They keep their order."""
    masks = soft.scaled(frame.factors(size)).paste(size, test_cfg["mask_threshold"])
    masks = masks if refine is None else refine(soft, masks)
    return masks.despeckled() if test_cfg["despeckle"] else masks


def choose_masks(
    outputs: Outputs,
    frame: Frame,
    size: Size,
    test_cfg: Mapping[str, Any],
    refine: Refine | None = None,
) -> Detections:
    """An image's proposals on a grid of this size, best first."""
    soft, found = outputs.ranked(frame, test_cfg)
    masks = draw_masks(soft, frame, size, test_cfg, refine)
    visible = np.flatnonzero(masks.areas)
    suppress = Suppression.of(test_cfg.get("refined_nms") if refine else None)
    kept, scores = suppress(masks[visible], found.scores[visible], len(visible))
    masks, found = masks[visible[kept]], found[visible[kept]]
    return replace(found, boxes=masks.boxes, scores=scores.astype(np.float32), masks=masks)
