"""Curves and groups by hand, and against pycocotools, which is given the groups as sizes."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sampfx.evaluation.curves import (
    CURVE_THRESHOLDS,
    recall_by_budget,
    recall_by_group,
    recall_by_iou,
)
from sampfx.evaluation.matches import match_image
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject
from sampfx.io.results.writing import to_records


def matches(key, objects, proposals, crowds):
    items = [AnnotatedObject([], tuple(b), 1, c) for b, c in zip(objects, crowds, strict=True)]
    image = AnnotatedImage(key, "", 99, 99, items)
    return match_image(image, -np.arange(len(proposals)), None, proposals)


def test_by_hand():
    objects = [[0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]]
    proposals = [[0, 0, 10, 6], objects[2], objects[1]]
    images = [matches(0, objects, proposals, [False, False, True]), matches(1, [], proposals, [])]
    assert recall_by_iou(images, 1, "box").tolist() == [0.5] * 3 + [0] * 8
    assert recall_by_iou(images, 3, "box").tolist() == [1] * 3 + [0.5] * 8
    assert recall_by_budget(images, [1, 2, 3, 10**12], "box").tolist() == [0.15, 0.15, 0.65, 0.65]
    assert recall_by_group(images, np.array([1, 0, 0]), 3, "box").summary() == {"0": 1, "1": 0.3}


def test_equals_pycocotools():
    rng, images, objects, results = np.random.default_rng(0), [], [], []
    groups, crowds = rng.integers(-1, 3, (5, 8)), rng.random((5, 8)) < 0.15
    for key in range(5):
        boxes = np.hstack([rng.integers(0, 3, (28, 2)), rng.integers(6, 9, (28, 2))])
        images.append(matches(key, boxes[:8], boxes[8:], crowds[key]))
        results += to_records(key, "", -np.arange(20.0), None, boxes[8:])
        for n, item in enumerate(to_records(key, "", [0] * 8, None, boxes[:8])):
            extra = {"id": len(objects) + 1, "area": groups[key, n], "iscrowd": crowds[key, n]}
            objects.append(item | extra)
    truth = COCO()
    listed = [{"id": key} for key in range(5)]
    truth.dataset = dict(info={}, images=listed, annotations=objects, categories=[{"id": 1}])
    truth.createIndex()
    run = COCOeval(truth, truth.loadRes(results), "bbox")
    run.params.maxDets, run.params.iouThrs = [1, 6, 20], CURVE_THRESHOLDS
    run.params.areaRng = [[-9, 9], [0, 0], [1, 1], [2, 2]]
    run.evaluate()
    run.accumulate()
    recall = run.eval["recall"][:, 0]  # (threshold, range, budget)
    assert recall_by_iou(images, 6, "box") == pytest.approx(recall[:, 0, 1])
    assert recall_by_budget(images, [1, 6, 20], "box") == pytest.approx(recall[:10, 0].mean(axis=0))
    by_group = recall_by_group(images, groups.ravel(), 6, "box").summary()
    assert list(by_group.values()) == pytest.approx(recall[:10, 1:, 1].mean(axis=0))
