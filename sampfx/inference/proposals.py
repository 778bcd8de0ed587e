"""The one record of an image's masks, from the network's outputs to what a `Proposer` returns."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from sampfx.errors import InputError
from sampfx.evaluation.measurements import measure_masks
from sampfx.inference.objects.choice import choose_objects
from sampfx.inference.objects.whole_objects import whole_objects
from sampfx.io.images import ImageLike, as_colours, as_rgb
from sampfx.io.images.label_maps import paint_labels
from sampfx.io.results.writing import to_records
from sampfx.structures.frame import Size
from sampfx.structures.masks import CompactMasks
from sampfx.visualization.numbers import draw_numbered
from sampfx.visualization.overlay import draw_masks, thumbnail_size


@dataclass(frozen=True, eq=False, repr=False)
class Proposals:
    """N masks of one photograph, with their boxes and scores. The best comes first.

    Coordinates are pixels of the upright photograph, which has H x W of them. Index it like an
    array to get some of the masks.

    Attributes:
        boxes: (N, 4) float32, xyxy.
        scores: (N,) float32, by which the masks are ranked.
        compact: The masks in little memory, with their `areas`, `iou` and `to_rles`.
        labels: (N,) int64 indices into `classes`. None for a model without classes.
        classes: The names of the model's classes.
        category_ids: The classes' ids in COCO results. By default they count from 1.
        object_scores: (N,) float32. How sure the model is that a mask is one whole object, and not
            a part, a clump or background. None for a model that has not learnt that.
        threshold: The model's own threshold for `objects`, if it has one. It applies to
            `object_scores`, or to `scores` if there are none. It is 0 if every mask is an object,
            as in the results of `objects` and of prompts.
        preview: A small copy of the photograph, on which a notebook shows the masks.
    """

    boxes: np.ndarray
    scores: np.ndarray
    compact: CompactMasks
    labels: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    category_ids: tuple[int | str, ...] = ()
    threshold: float | None = None
    preview: np.ndarray | None = None
    object_scores: np.ndarray | None = None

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
            object_scores=None if self.object_scores is None else self.object_scores[chosen],
        )

    @classmethod
    def cat(cls, parts: Sequence["Proposals"]) -> "Proposals":
        """Join one or more sets that one model has found in one photograph."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("boxes", "scores", "labels", "object_scores")
            if getattr(parts[0], name) is not None
        }
        masks = CompactMasks.cat([part.compact for part in parts])
        return replace(parts[0], compact=masks, **columns)

    @property
    def size(self) -> Size:
        """H and W."""
        return self.compact.height, self.compact.width

    def with_masks(self, masks: CompactMasks) -> "Proposals":
        """The same with N other masks, and their boxes."""
        return replace(self, boxes=masks.boxes, compact=masks)

    def resized(self, size: Size) -> "Proposals":
        """The same in the photograph at another height and width."""
        if size == self.size:
            return self
        boxes = (self.boxes * np.tile(np.divide(size, self.size)[::-1], 2)).astype(np.float32)
        return replace(self, boxes=boxes, compact=self.compact.resize(*size))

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
        """Keep only some of the proposals, best first.

        Args:
            top: Keep at most this many.
            min_score: Drop those with a lower score.
            max_overlap: Drop a proposal if its mask IoU with a better one that is kept is higher.
        """
        check_selection(top, min_score, max_overlap)
        if max_overlap is None:
            kept = np.argsort(-self.scores, kind="stable")[:top]
        else:
            kept = self.compact.nms(self.scores, max_overlap, top)
        if min_score is not None:
            kept = kept[self.scores[kept].astype(np.float64) >= min_score]
        return self[kept]

    def objects(
        self,
        min_area: float | None = None,
        max_area: float | None = None,
        min_score: float | None = None,
    ) -> "Proposals":
        """One mask for each object, without backgrounds, parts and clumps. No two share a pixel.

        If the model gives `object_scores`, they choose the objects and become their `scores`.

        Args:
            min_area: A mask with fewer pixels is not an object.
            max_area: A mask with more pixels is not an object, so its parts can count instead.
            min_score: A fixed threshold, in place of the one that sampfx would choose.
        """
        check_selection(min_score=min_score)
        limits = min_area, max_area, min_score
        choose, scores = choose_objects, self.scores
        if self.object_scores is not None:
            choose, scores = whole_objects, self.object_scores
        kept, masks = choose(self.compact, scores, self.threshold, *limits)
        # Each of these is an object, so choosing again changes nothing.
        chosen = replace(self[kept], threshold=0.0, object_scores=None)
        return replace(chosen, boxes=masks.boxes, compact=masks, scores=scores[kept])

    def label_map(self) -> np.ndarray:
        """An (H, W) int32 image in which mask n has the value n + 1, and the background is 0.

        A pixel that lies in several masks belongs to the first.
        """
        return paint_labels(self.compact)

    def measure(self, image: ImageLike, pixel_size: float | None = None) -> dict[str, np.ndarray]:
        """Measure each mask, as scikit-image's `regionprops_table` does a label map.

        Call it on the result of `objects` to get one row for each object.

        Args:
            image: The photograph in which the masks were found. Mean colours are in its own
                values, so those of a 16-bit image can reach 65,535.
            pixel_size: The side of one pixel, in a unit of your choice. Lengths and positions are
                then in that unit, and areas in its square. By default they are in pixels.

        Returns:
            A dict of (N,) columns, which `pandas.DataFrame` takes as it is. `object` counts from
            1, and is the mask's value in `label_map`. The other columns are `class`, `score`,
            `area`, `centroid_x`, `centroid_y`, `bbox_left`, `bbox_top`, `bbox_right`,
            `bbox_bottom`, `axis_major_length`, `axis_minor_length`, `equivalent_diameter`,
            `perimeter`, `mean_red`, `mean_green`, `mean_blue` and `touches_edge`.
        """
        colours = self._of_photograph(as_colours(image), "measure")
        measures = measure_masks(self.compact, colours, 1 if pixel_size is None else pixel_size)
        numbers = np.arange(1, len(self) + 1)
        return {"object": numbers, "class": self._names(), "score": self.scores.copy(), **measures}

    def to_supervision(self) -> Any:
        """As `supervision.Detections`, with dense masks. Without classes, each `class_id` is 0."""
        try:
            import supervision
        except ModuleNotFoundError as error:
            raise ImportError("to_supervision needs `pip install supervision`") from error
        labels = np.zeros(len(self), np.int64) if self.labels is None else self.labels
        return supervision.Detections(
            xyxy=self.boxes.copy(),
            mask=self.masks,
            confidence=self.scores.copy(),
            class_id=labels.copy(),
            data={"class_name": self._names()},
        )

    def to_coco(self, image_id: int | str = 0, file_name: str = "") -> list[dict[str, Any]]:
        """COCO results, ready for JSON: `bbox` is x, y, width, height, `segmentation` an RLE."""
        records = to_records(image_id, file_name, self.scores, self.compact, self.boxes)
        if self.labels is not None:
            for record, label in zip(records, self.labels.tolist(), strict=True):
                record["category_id"] = self.category_ids[label] if self.category_ids else label + 1
                record["category_name"] = self.classes[label]
        return records

    def draw(self, image: ImageLike, every: bool = False, numbers: bool = False) -> np.ndarray:
        """Fill and outline the objects on their photograph.

        Args:
            every: Draw every mask, and not only those that `objects` chooses.
            numbers: Write each object's number on it, as in `measure` and `label_map`.

        Returns:
            RGB uint8, at most 1,600 pixels long. With `numbers` it is larger if they need the room.
        """
        rgb = self._of_photograph(as_rgb(image), "draw")
        masks = self.compact if every else self._shown()
        return draw_numbered(rgb, masks) if numbers else draw_masks(rgb, masks)

    def _repr_png_(self) -> bytes:
        """What a notebook shows. Without a `preview`, the ground is grey."""
        size, file = thumbnail_size(self.compact.height, self.compact.width), io.BytesIO()
        ground = np.full((*size, 3), 128, np.uint8) if self.preview is None else self.preview
        Image.fromarray(draw_masks(ground, self._shown().resize(*size))).save(file, "PNG")
        return file.getvalue()

    def _shown(self) -> CompactMasks:
        return (self if self.threshold == 0 else self.objects()).compact

    def _names(self) -> np.ndarray:
        """(N,) the name of each mask's class."""
        if self.labels is None or not self.classes:
            return np.full(len(self), "object")
        return np.array(self.classes)[self.labels]

    def _of_photograph(self, pixels: np.ndarray, action: str) -> np.ndarray:
        if pixels.shape[:2] != self.size:
            size = f"{pixels.shape[1]}x{pixels.shape[0]}"
            raise InputError(f"cannot {action} {self} on an image of {size}")
        return pixels


def check_selection(
    top: int | None = None, min_score: float | None = None, max_overlap: float | None = None
) -> None:
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1; got {top}")
    for name, value in (("min_score", min_score), ("max_overlap", max_overlap)):
        if value is not None and not 0 <= value <= 1:
            raise InputError(f"{name} must lie between 0 and 1; got {value}")
