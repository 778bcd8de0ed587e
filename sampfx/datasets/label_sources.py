"""Repairs and additions to the `instances` of a data set."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from sampfx.errors import InputError
from sampfx.io.annotations import Annotations
from sampfx.io.annotations.outlines import Segmentation, to_rle
from sampfx.io.results import ImageResults, read_results
from sampfx.io.results.paired import pair_results
from sampfx.structures.masks import CompactMasks

# The `category_name` of a model label. Any other name, or none, means an object of no named kind.
NAMED, PART, BACKGROUND = "named object", "part", "background"
# Parts rank below whole objects among the proposals, and patches of background below both.
RANKS = {PART: 0.75, BACKGROUND: 0.45}


def fit_to_box(segmentation: Segmentation, box: list[float]) -> Segmentation:
    """Stretch polygons until together they touch all sides of an xyxy box. An RLE is unchanged."""
    if isinstance(segmentation, dict):
        return segmentation
    parts = [np.reshape(part, (-1, 2)) for part in segmentation]
    low, high = np.concatenate(parts).min(0), np.concatenate(parts).max(0)
    scale = np.subtract(box[2:], box[:2]) / np.maximum(high - low, 1e-6)
    return [((part - low) * scale + box[:2]).ravel().tolist() for part in parts]


def add_model_labels(infos: list[dict], annotations: Annotations, path: str, weight: float) -> None:
    """Append a results file's masks to their images. Those of other images are skipped."""
    for info, masks, results in _taught_masks(infos, annotations, path):
        for record, shape in zip(results.records, _shapes(masks), strict=True):
            kind, score = record.category_name or "", min(max(record.score, 0.0), 1.0)
            rank, whole = weight * RANKS.get(kind, 1), kind not in RANKS
            grade = True, score * (kind == NAMED), score * rank, score * whole
            info["instances"].append({"bbox_label": 0, "ignore_flag": 0, "grade": grade, **shape})


def redraw_outlines(infos: list[dict], annotations: Annotations, path: str) -> None:
    """Give each object the mask of a results file that fits it best, if their IoU is above 0.5.

    An object whose new mask is called a part keeps its rank, but is no longer a whole object.
    """
    for info, masks, results in _taught_masks(infos, annotations, path):
        size, shapes = (masks.height, masks.width), _shapes(masks)
        objects = [item for item in info["instances"] if not item["ignore_flag"]]
        rough = CompactMasks.from_rles([to_rle(item["mask"], *size) for item in objects], *size)
        ious = rough.iou(masks)
        for n, k in zip(*linear_sum_assignment(ious, maximize=True), strict=True):
            if ious[n, k] > 0.5:
                objects[n].update(shapes[k])
                if results.records[k].category_name == PART:
                    objects[n]["grade"] = False, 1.0, 1.0, 0.0


def _taught_masks(
    infos: list[dict], annotations: Annotations, path: str
) -> Iterator[tuple[dict, CompactMasks, ImageResults]]:
    by_id = {info["img_id"]: info for info in infos}
    matched = False
    for image, results in pair_results(read_results(path), annotations, skip_unlisted=True):
        if (info := by_id.get(image.id)) is not None:
            matched = True
            yield info, results.masks(info["height"], info["width"]), results
    if not matched:
        raise InputError(f"{path}: none of its image ids is in the data set")


def _shapes(masks: CompactMasks) -> list[dict]:
    parts = masks.boxes.tolist(), masks.to_rles(), masks.areas.tolist()
    return [{"bbox": box, "mask": rle, "area": area} for box, rle, area in zip(*parts, strict=True)]
