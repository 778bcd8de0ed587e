"""The suggested thresholds, by hand and against pycocotools at every threshold."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sampfx.evaluation.selection import Selection, suggest_selections
from sampfx.inference.proposals import Proposals
from sampfx.io.annotations import read_annotations
from sampfx.io.results.writing import to_records
from sampfx.structures.masks import CompactMasks


def rectangles(boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, 40, 100)


def truth_of(boxes_by_image, crowds=()):
    images, objects = [], []
    for key, boxes in enumerate(boxes_by_image):
        images.append({"id": key, "file_name": "-", "height": 40, "width": 100})
        for n, record in enumerate(to_records(key, "", [0] * len(boxes), rectangles(boxes))):
            objects.append(record | {"id": len(objects) + 1, "iscrowd": n in crowds, "area": 1})
    return {"info": {}, "images": images, "annotations": objects, "categories": [{"id": 1}]}


@pytest.fixture
def suggest(tmp_path):
    def run(results, truth, *settings):
        (tmp_path / "results.json").write_text(json.dumps(results))
        (tmp_path / "truth.json").write_text(json.dumps(truth))
        annotations = read_annotations(tmp_path / "truth.json", crowds_as="crowds")
        return suggest_selections(tmp_path / "results.json", annotations, *settings)

    return run


def test_by_hand(suggest):
    truth = truth_of([[[0, 0, 10, 10], [20, 0, 30, 10], [50, 0, 100, 40]], [[0, 0, 9, 9]]], [2])
    # An object, its double, one in the crowd, the other object, and background.
    boxes = [[0, 0, 10, 10], [0, 0, 10, 8], [60, 0, 70, 10], [20, 0, 30, 10], [0, 20, 10, 30]]
    results = to_records(0, "", [0.9, 0.8, 0.7, 0.61234, 0.611], rectangles(boxes))
    assert suggest(results, truth, [0.9, 0.5]) == [
        Selection(0.612, 0.5, precision=1, recall=2 / 3, f1=0.8, count_error=0.5, count_bias=-0.5),
        Selection(0.612, 0.9, precision=2 / 3, recall=2 / 3, f1=2 / 3, count_error=1, count_bias=0),
    ]
    (by_boxes,) = suggest([item | {"segmentation": None} for item in results], truth)
    assert (by_boxes.max_overlap, by_boxes.f1) == (None, 2 / 3)


def test_nothing_found_gives_no_suggestion(suggest):
    truth = truth_of([[[0, 0, 10, 10]]])
    assert suggest([], truth) == []
    assert suggest(to_records(0, "", [1], rectangles([[50, 0, 60, 9]])), truth) == []


@pytest.mark.parametrize("kind", ["segm", "bbox"])
def test_no_threshold_does_better_by_pycocotools(suggest, kind):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, [80, 20], (4, 5, 2))
    boxes = np.concatenate([corners, corners + rng.integers(8, 20, corners.shape)], axis=2)
    truth, images = COCO(), []
    truth.dataset = truth_of(boxes, [0])
    truth.createIndex()
    for objects in boxes:
        shifts = rng.integers(-5, 6, (20, 4))
        masks = rectangles(np.tile(objects, (4, 1)) + shifts)
        images.append(Proposals(masks.boxes, (1 - np.abs(shifts).mean(axis=1) / 5).round(1), masks))

    def records(**settings):
        return [r for n, found in enumerate(images) for r in found.select(**settings).to_coco(n)]

    def by_pycocotools(min_score):
        run = COCOeval(truth, truth.loadRes(records(min_score=min_score, max_overlap=0.4)), kind)
        run.evaluate()
        judged = run.evalImgs[:4]  # the range of all sizes
        kept = np.array([(~image["dtIgnore"][0]).sum() for image in judged])
        hits = sum(((image["dtMatches"][0] > 0) & ~image["dtIgnore"][0]).sum() for image in judged)
        return 2 * hits / (kept.sum() + 16), hits / kept.sum(), hits / 16, np.abs(kept - 4).mean()

    (best,) = suggest(records(), truth.dataset, [0.4], kind == "segm")
    reported = best.f1, best.precision, best.recall, best.count_error
    assert reported == pytest.approx(by_pycocotools(best.min_score))
    assert best.f1 == pytest.approx(max(by_pycocotools(n / 10)[0] for n in range(8)))
    assert 0.3 < best.f1 < 1
