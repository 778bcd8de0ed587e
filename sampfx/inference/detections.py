"""What a detector found in one image, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True)
class Detections:
    """(N, 4) xyxy boxes, (N,) scores and labels, and masks unless the detector has none.

    Attributes:
        object_scores: (N,) how surely each is one whole object, if the model has learnt that.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    masks: CompactMasks | None = None
    object_scores: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        columns = vars(self).items()
        return Detections(**{name: item[index] for name, item in columns if item is not None})

    @classmethod
    def cat(cls, parts: Sequence["Detections"]) -> "Detections":
        arrays = zip(*((part.boxes, part.scores, part.labels) for part in parts), strict=True)
        boxes, scores, labels = map(np.concatenate, arrays)
        masks = [part.masks for part in parts if part.masks is not None]
        wholes = [part.object_scores for part in parts if part.object_scores is not None]
        optional = CompactMasks.cat(masks) if masks else None, np.hstack(wholes) if wholes else None
        return cls(boxes, scores, labels, *optional)

    def best(self, count: int) -> np.ndarray:
        """The positions of the best, in order. The earlier wins a tie."""
        return np.argsort(-self.scores, kind="stable")[:count]
