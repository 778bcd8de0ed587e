"""AR against pycocotools, and against cases worked by hand."""

import json
import tracemalloc

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sampfx.errors import InputError
from sampfx.evaluation import matches
from sampfx.evaluation.figures import Figures
from sampfx.evaluation.matches import Overlaps
from sampfx.evaluation.recall import SIZE_RANGES
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject
from sampfx.structures.masks import CompactMasks


def rectangle(box, size=(70, 40)):
    x, y, width, height = box
    mask = np.zeros(size, np.uint8, order="F")
    mask[y : y + height, x : x + width] = 1
    return {"size": list(size), "counts": coco_mask.encode(mask)["counts"].decode()}


def annotation_file(objects, ids=(1,)):
    images = [{"id": key, "file_name": f"{key}.jpg", "height": 70, "width": 40} for key in ids]
    return {"images": images, "annotations": objects}


def random_case(seed):
    """Rectangles on a coarse grid, so that IoUs tie with each other and with the thresholds."""
    rng = np.random.default_rng(seed)

    def record(image_id):
        box = (np.hstack([rng.integers(0, 3, 2), rng.integers(2, 6, 2)]) * [4, 10, 4, 10]).tolist()
        return {"image_id": image_id, "bbox": box, "segmentation": rectangle(box)}

    objects = [record(key) for key in rng.integers(0, 5, 40).tolist()]
    for item in objects:
        x, y, w, h = item["bbox"]
        item |= {"area": w * h, "iscrowd": int(rng.random() < 0.15)}
        if rng.random() < 0.3:
            item["segmentation"] = [[x, y, x + w, y, x + w, y + h, x + 2.5, y + h - 1.5]]
            item["area"] = int(
                coco_mask.area(coco_mask.frPyObjects(item["segmentation"], 70, 40))[0]
            )
    results = [
        record(key) | {"score": int(rng.integers(6)) / 5}
        for key in rng.integers(1, 6, 150).tolist()
    ]
    return results, annotation_file(objects, range(7))


def by_pycocotools(results, annotations, budgets, size_ranges):
    truth = COCO()
    objects = [
        {"iscrowd": 0, **item, "id": number, "category_id": 1}
        for number, item in enumerate(annotations["annotations"], 1)
    ]
    truth.dataset = {"info": {}, **annotations, "annotations": objects, "categories": [{"id": 1}]}
    truth.createIndex()
    figures = {}
    for prefix, kind in [("", "segm"), ("box_", "bbox")]:
        run = COCOeval(truth, truth.loadRes([{**r, "category_id": 1} for r in results]), kind)
        run.params.useCats, run.params.maxDets = 0, list(budgets)
        run.params.areaRng = [[0, 1e10], *map(list, size_ranges.values())]
        run.evaluate()
        run.accumulate()
        recall = run.eval["recall"][:, 0].mean(axis=0)
        for size, row in zip(["", *(f"_{name}" for name in size_ranges)], recall, strict=True):
            figures |= {f"{prefix}AR{size}@{n}": v for n, v in zip(budgets, row, strict=True)}
    return figures


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.setattr(matches, "thread_count", lambda: 2)

    def run(results, annotations, *settings):
        (tmp_path / "results.json").write_text(json.dumps(results))
        (tmp_path / "truth.json").write_text(json.dumps(annotations))
        return Scorer(*settings, crowds_as="crowds").score(
            tmp_path / "results.json", tmp_path / "truth.json"
        )

    return run


@pytest.mark.parametrize("seed", range(12))
def test_equals_pycocotools_with_crowds_ties_and_any_budgets(score, seed):
    results, annotations = random_case(seed)
    settings = (1, 7, 2000), {"s": (0, 320), "m": (320, 640), "l": (640, 1e10), "none": (1, 2)}
    figures = score(results, annotations, *settings).summary()
    assert figures == pytest.approx(by_pycocotools(results, annotations, *settings), abs=1e-12)
    assert figures["AR_none@7"] == -1
    assert figures["AR@1"] < figures["AR@7"] < figures["AR@2000"] < 1


@pytest.mark.parametrize("name", ["val.json", "lvis_val.json"])
def test_equals_pycocotools_on_real_annotations(score, shared_data, name):
    from sampfx.io.annotations import read_annotations
    from sampfx.io.results.writing import to_records

    path, rng, results = shared_data / "coco/annotations" / name, np.random.default_rng(0), []
    for image in read_annotations(path).images:
        for x, y in rng.integers(-4, 5, (3, 2)):
            masks = image.masks().crop([x, y, x + image.width, y + image.height])
            results += to_records(image.id, "", rng.random(len(masks)).round(1), masks)
    annotations = json.loads(path.read_text())
    figures = score(results, annotations).summary()
    expected = by_pycocotools(results, annotations, (10, 100, 1000), SIZE_RANGES)
    assert figures == pytest.approx(expected, abs=1e-9)


def test_one_thread_gives_the_same(score, monkeypatch):
    threaded = score(*random_case(0))
    monkeypatch.setattr(matches, "thread_count", lambda: 1)
    np.testing.assert_array_equal(score(*random_case(0)).sums, threaded.sums)


ONE_OBJECT = annotation_file([{"image_id": 1, "segmentation": rectangle([0, 0, 10, 10])}])


def proposal(box, score=1.0, image_id=1):
    return {"image_id": image_id, "score": score, "segmentation": rectangle(box)}


def test_by_hand(score):
    # IoU 0.5 passes one threshold of ten, and IoU 0.8 seven.
    results = [proposal([0, 0, 10, 8], 0.1), proposal([0, 0, 10, 5], 0.9)]
    figures = score(results, ONE_OBJECT, [1, 2]).summary()
    assert [figures[name] for name in ("AR@1", "AR@2", "box_AR_s@2", "AR_l@2")] == [
        0.1,
        0.7,
        0.7,
        -1,
    ]


def test_no_results_give_zero(score):
    figures = score([], ONE_OBJECT).summary()
    assert figures["AR@100"] == figures["box_AR@100"] == 0


def test_ids_are_opaque(score):
    objects = [
        {"id": 0, "image_id": key, "segmentation": rectangle([0, 0, 9, 9])} for key in ("a", 7)
    ]
    results = [proposal([0, 0, 9, 9], image_id=key) for key in ("a", "7")]
    assert score(results, annotation_file(objects, ["a", 7])).summary()["AR@10"] == 1


def test_results_without_masks_get_box_recall(score):
    truth = annotation_file(ONE_OBJECT["annotations"], [1, 2])
    figures = score([{"image_id": 1, "score": 1, "bbox": [0, 0, 10, 5]}], truth).summary()
    assert figures["box_AR@10"] == 0.1
    assert "AR@10" not in figures


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (
            [proposal([0, 0, 5, 5], image_id=key) for key in (8, "x")],
            "2 images with results: 8, 'x'",
        ),
        ([proposal([0, 0, 5, 5], image_id="1")], "two sets"),
        ([{"image_id": 2, "score": 1, "bbox": [0, 0, 5, 5]}], "image 2 have no masks"),
        ([{"image_id": 2, "score": 1}], "result 0 of image 2: .*bbox"),
        (
            [{"image_id": 1, "score": 1, "segmentation": rectangle([0, 0, 5, 5], (40, 70))}],
            r"result 1 of image 1: .*\[40, 70\].*\[70, 40\]",
        ),
    ],
)
def test_results_that_do_not_fit_are_named(score, extra, message):
    with pytest.raises(InputError, match=message):
        score([proposal([0, 0, 5, 5]), *extra], annotation_file(ONE_OBJECT["annotations"], [1, 2]))


@pytest.mark.parametrize("settings", [([],), ([0],), ([1.5],), ([1], {"s": (5, 1)})], ids=str)
def test_meaningless_settings_are_refused(score, settings):
    with pytest.raises(InputError, match="budgets|size range"):
        score([], ONE_OBJECT, *settings)


def test_overlaps_keep_each_objects_best_proposal_at_every_budget():
    ious = np.random.default_rng(0).integers(-5, 10, (6, 40)).clip(0) / 10
    objects, ranks = np.random.default_rng(1).permutation(np.argwhere(ious >= 0)).T
    overlaps = Overlaps.from_pairs(ranks, objects, ious[objects, ranks], 6)
    assert len(overlaps.ious) < (ious > 0).sum()
    for budget in (1, 3, 40):
        best, ranks = overlaps.best(budget)
        np.testing.assert_array_equal(best, ious[:, :budget].max(axis=1))
        np.testing.assert_array_equal(
            ranks, np.where(best > 0, ious[:, :budget].argmax(axis=1), -1)
        )


def test_memory_grows_with_the_pairs_that_overlap():
    corners = np.indices((50, 100)).reshape(2, -1).T * 6
    boxes = np.hstack([corners, corners + 4]).astype(float)
    masks = CompactMasks.paste(np.ones((5000, 1, 1)), boxes, 600, 300)
    objects = [
        AnnotatedObject(rle, tuple(box), 16)
        for rle, box in zip(masks.to_rles(), boxes, strict=True)
    ]
    matches.match_image(AnnotatedImage(1, "a.png", 600, 300, objects[:1]), [1], masks[:1])  # loads
    tracemalloc.start()
    found = matches.match_image(AnnotatedImage(1, "a.png", 600, 300, objects), np.ones(5000), masks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # one byte for each pair would be 25e6
    for overlaps in found.overlaps.values():
        ious, ranks = overlaps.best(5000)
        assert (ious == 1).all() and ranks.tolist() == list(range(5000))


def one_object_an_image(found):
    found = np.array(found, float)[:, None]
    return Figures(["AR@1"], list(range(len(found))), found, np.ones_like(found))


def test_interval_of_a_proportion_is_the_binomial_one():
    low, high = one_object_an_image([0, 1] * 200).intervals()["AR@1"]
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.005)


def test_interval_passes_over_draws_without_objects():
    recall = Figures(
        ["rare", "none"], [1, 2], np.array([[0.6, 0], [0, 0]]), np.array([[1, 0], [0, 0]])
    )
    assert recall.intervals() == {"rare": pytest.approx((0.6, 0.6)), "none": (-1, -1)}


def test_pairing_removes_what_both_systems_share():
    found = np.random.default_rng(0).uniform(0, 0.9, 50)
    ours, baseline = one_object_an_image(found + 0.01), one_object_an_image(found)
    reordered = Figures(["AR@1"], baseline.image_ids[::-1], baseline.sums[::-1], baseline.counts)
    assert ours.intervals()["AR@1"][0] < baseline.summary()["AR@1"]
    assert ours.minus(reordered).intervals()["AR@1"] == pytest.approx((0.01, 0.01))
    with pytest.raises(InputError, match="same images"):
        ours.minus(one_object_an_image(found[1:]))
