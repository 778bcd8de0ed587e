"""Repairs and additions to the `instances` of a data set."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from sampfx.errors import InputError
from sampfx.io.annotations import Annotations
from sampfx.io.outlines import Segmentation, to_rle
from sampfx.io.paired_results import pair_results
from sampfx.io.results import read_results
from sampfx.structures.masks import CompactMasks

MODEL_LABELLED = 1
# A model label's score, rounded to the nearest of these, gives label 1, 2 and so on.
GRADES = np.array([1.0, 0.8, 0.6, 0.4, 0.2])


def fit_to_box(segmentation: Segmentation, box: list[float]) -> Segmentation:
    """Stretch polygons until together they touch all sides of an xyxy box. An RLE is unchanged."""
    if isinstance(segmentation, dict):
        return segmentation
    parts = [np.reshape(part, (-1, 2)) for part in segmentation]
    low, high = np.concatenate(parts).min(0), np.concatenate(parts).max(0)
    scale = np.subtract(box[2:], box[:2]) / np.maximum(high - low, 1e-6)
    return [((part - low) * scale + box[:2]).ravel().tolist() for part in parts]


def add_model_labels(infos: list[dict], annotations: Annotations, path: str) -> None:
    """Append a results file's masks to their images. Those of other images are skipped."""
    for info, masks, scores in _taught_masks(infos, annotations, path):
        labels = MODEL_LABELLED + np.abs(scores[:, None] - GRADES).argmin(1)
        pairs = zip(labels.tolist(), _shapes(masks), strict=True)
        info["instances"] += [{"bbox_label": n, "ignore_flag": 0, **shape} for n, shape in pairs]


def redraw_outlines(infos: list[dict], annotations: Annotations, path: str) -> None:
    """Give each object the mask of a results file that fits it best, if their IoU is above 0.5."""
    for info, masks, _ in _taught_masks(infos, annotations, path):
        size, shapes = (masks.height, masks.width), _shapes(masks)
        objects = [item for item in info["instances"] if not item["ignore_flag"]]
        rough = CompactMasks.from_rles([to_rle(item["mask"], *size) for item in objects], *size)
        ious = rough.iou(masks)
        for n, k in zip(*linear_sum_assignment(ious, maximize=True), strict=True):
            if ious[n, k] > 0.5:
                objects[n].update(shapes[k])


def _taught_masks(
    infos: list[dict], annotations: Annotations, path: str
) -> Iterator[tuple[dict, CompactMasks, np.ndarray]]:
    by_id = {info["img_id"]: info for info in infos}
    matched = False
    for image, results in pair_results(read_results(path), annotations, skip_unlisted=True):
        if (info := by_id.get(image.id)) is not None:
            matched = True
            yield info, results.masks(info["height"], info["width"]), results.scores
    if not matched:
        raise InputError(f"{path}: none of its image ids is in the data set")


def _shapes(masks: CompactMasks) -> list[dict]:
    parts = masks.boxes.tolist(), masks.to_rles(), masks.areas.tolist()
    return [{"bbox": box, "mask": rle, "area": area} for box, rle, area in zip(*parts, strict=True)]
