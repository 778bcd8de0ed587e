"""One image's results as COCO annotations or as YOLO segmentation labels.

Shapes: N results. Boxes are (N, 4) xyxy. No mask may be empty.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sampfx.io.annotations import AnnotatedImage, Id
from sampfx.ops.masks.polygons import trace_inclusive, trace_polygons
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches


def coco_annotations(
    image: AnnotatedImage,
    categories: Sequence[Id],
    scores: np.ndarray,
    boxes: np.ndarray,
    masks: CompactMasks | None,
    rle: bool = False,
) -> list[dict[str, Any]]:
    """Return records that lack only an `id`. Without masks their `segmentation` is empty."""
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    areas = xywh[:, 2] * xywh[:, 3] if masks is None else masks.areas
    fields = zip(categories, xywh.tolist(), areas.tolist(), scores.tolist(), strict=True)
    records: list[dict[str, Any]] = [
        dict(image_id=image.id, category_id=category, bbox=box, area=area, iscrowd=0, score=score)
        for category, box, area, score in fields
    ]
    if masks is not None:
        outlines = ([part.ravel().tolist() for part in parts] for parts in _polygons(masks))
        for record, outline in zip(records, masks.to_rles() if rle else outlines, strict=True):
            record["segmentation"] = outline
    else:
        for record in records:
            record["segmentation"] = []  # CVAT needs the key
    return records


def yolo_labels(
    image: AnnotatedImage, classes: Sequence[int], boxes: np.ndarray, masks: CompactMasks | None
) -> str:
    """Return a line for each result: its class, and one polygon in shares of the image's sides.

    Without masks the polygon is the box.
    """
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    polygons = corners if masks is None else _single_polygons(masks)
    lines = []
    for number, polygon in zip(classes, polygons, strict=True):
        shares = (polygon / [image.width, image.height]).clip(0, 1).ravel().tolist()
        lines.append(str(number) + (" %.6f" * len(shares)) % tuple(shares) + "\n")
    return "".join(lines)


def _polygons(masks: CompactMasks) -> Iterator[list[np.ndarray]]:
    for (rows, columns), mask in patches(masks):
        yield [polygon + [columns.start, rows.start] for polygon in trace_polygons(mask)]


def _single_polygons(masks: CompactMasks) -> Iterator[np.ndarray]:
    for (rows, columns), mask in patches(masks):
        yield trace_inclusive(mask) + [columns.start, rows.start]
