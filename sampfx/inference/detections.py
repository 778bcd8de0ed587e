"""What a detector found in one image, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True)
class Detections:
    """(N, 4) xyxy boxes, (N,) scores and labels, and masks unless the detector has none."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    masks: CompactMasks | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        masks = None if self.masks is None else self.masks[index]
        return Detections(self.boxes[index], self.scores[index], self.labels[index], masks)

    @classmethod
    def cat(cls, parts: Sequence["Detections"]) -> "Detections":
        arrays = zip(*((part.boxes, part.scores, part.labels) for part in parts), strict=True)
        boxes, scores, labels = map(np.concatenate, arrays)
        masks = [part.masks for part in parts if part.masks is not None]
        return cls(boxes, scores, labels, CompactMasks.cat(masks) if masks else None)

    def best(self, count: int) -> np.ndarray:
        """The positions of the best, in order. The earlier wins a tie."""
        return np.argsort(-self.scores, kind="stable")[:count]
