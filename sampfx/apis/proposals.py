"""What a `Proposer` returns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.inference.objects import choose_objects
from sampfx.io.images import ImageLike, as_rgb
from sampfx.io.result_writing import to_records
from sampfx.structures.masks import CompactMasks
from sampfx.visualization.overlay import choose_distinct, draw_masks


@dataclass(frozen=True, eq=False, repr=False)
class Proposals:
    """N proposals in the coordinates of an upright photograph of H x W, best first.

    Attributes:
        boxes: (N, 4) float32, xyxy.
        scores: (N,) float32.
        compact: The masks at one bit a pixel of their boxes, with areas and overlaps.
        labels: (N,) int64 positions in `classes`; None for a model without classes.
        classes: The names of the model's classes.
        category_ids: Their ids in COCO results. By default they count from 1.
        threshold: The score from which a proposal is an object, if the model has learnt it.
    """

    boxes: np.ndarray
    scores: np.ndarray
    compact: CompactMasks
    labels: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    category_ids: tuple[int | str, ...] = ()
    threshold: float | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"Proposals({len(self)} in {self.compact.width}x{self.compact.height} pixels)"

    def __getitem__(self, index: Any) -> "Proposals":
        """Select as numpy does along the first axis, except that an integer gives a set of one."""
        chosen = np.arange(len(self))[index].reshape(-1)
        return replace(
            self,
            boxes=self.boxes[chosen],
            scores=self.scores[chosen],
            compact=self.compact[chosen],
            labels=None if self.labels is None else self.labels[chosen],
        )

    @property
    def masks(self) -> np.ndarray:
        """(N, H, W) bool, made anew on each use. That is N * H * W bytes, so select first."""
        return self.compact.to_dense()

    def select(
        self,
        top: int | None = None,
        min_score: float | None = None,
        max_overlap: float | None = None,
    ) -> "Proposals":
        """Keep the best `top` that reach `min_score` and pass mask NMS at `max_overlap`."""
        if max_overlap is None:
            kept = np.argsort(-self.scores, kind="stable")[:top]
        else:
            kept = self.compact.nms(self.scores, max_overlap, top)
        if min_score is not None:
            kept = kept[self.scores[kept].astype(np.float64) >= min_score]
        return self[kept]

    def objects(self, min_area: float | None = None, max_area: float | None = None) -> "Proposals":
        """One mask for each object with an area in this range of pixels. No two share a pixel."""
        kept, masks = choose_objects(self.compact, self.scores, self.threshold, min_area, max_area)
        # Each of these is an object, so choosing again changes nothing.
        return replace(self[kept], boxes=masks.boxes, compact=masks, threshold=0.0)

    def to_coco(self, image_id: int | str = 0, file_name: str = "") -> list[dict[str, Any]]:
        """COCO results, ready for JSON: `bbox` is x, y, width, height, `segmentation` an RLE."""
        records = to_records(image_id, file_name, self.scores, self.compact, self.boxes)
        if self.labels is not None:
            for record, label in zip(records, self.labels.tolist(), strict=True):
                record["category_id"] = self.category_ids[label] if self.category_ids else label + 1
        return records

    def draw(self, image: ImageLike, every: bool = False) -> np.ndarray:
        """Fill and outline the best few distinct proposals, or `every` one, on their photograph.

        Returns:
            RGB uint8, reduced if the photograph is large.
        """
        rgb = as_rgb(image)
        if rgb.shape[:2] != (self.compact.height, self.compact.width):
            raise InputError(f"cannot draw {self} on an image of {rgb.shape[1]}x{rgb.shape[0]}")
        shown = self if every else self[choose_distinct(self.compact, self.scores)]
        return draw_masks(rgb, shown.compact)
