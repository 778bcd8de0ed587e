"""AR on seen and unseen classes."""

from pathlib import Path

import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.evaluation.classes import VOC_CLASSES, category_ids
from sampfx.evaluation.matches import IOU_THRESHOLDS, ImageMatches, Overlaps
from sampfx.evaluation.recall import unseen_tally
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject, Annotations, read_annotations


def tally(ious, categories, budgets):
    (objects, ranks), count = np.nonzero(ious), len(ious)
    overlaps = {"mask": Overlaps.from_pairs(ranks, objects, np.array(ious)[objects, ranks], count)}
    image = ImageMatches(0, 1, np.ones(count), np.zeros(count, bool), categories, overlaps)
    return unseen_tally(image, {1}, budgets)


def takers(ious, threshold):
    """The proposal that takes each object, by COCO's rule."""
    taken = {}
    for rank, column in enumerate(ious.T):
        free = [n for n, iou in enumerate(column) if n not in taken and iou >= threshold]
        if free:
            taken[max(free, key=column.__getitem__)] = rank
    return taken


def test_a_proposal_on_a_seen_object_costs_no_budget():
    # The first proposal finds the seen object, the second repeats it, the third finds the other.
    result = tally([[1, 0.9, 0], [0, 0, 0.8]], [1, 2], [1, 2])
    assert result == {
        "AR_seen@1": (1, 1),
        "AR_seen@2": (1, 1),
        "AR_unseen@1": (0, 1),
        "AR_unseen@2": (0.7, 1),
    }


@pytest.mark.parametrize("seed", range(3))
def test_equals_a_loop(seed):
    ious, categories = np.random.default_rng(seed).random((9, 30)) ** 6, [1, 2, None] * 3
    unseen = np.array(categories) != 1
    spent = [rank for n, rank in takers(ious, 0.5).items() if not unseen[n]]
    rest = np.delete(ious[unseen], spent, axis=1)[:, :8]
    found = np.mean([len(takers(rest, threshold)) for threshold in IOU_THRESHOLDS])
    assert tally(ious, categories, [8])["AR_unseen@8"] == pytest.approx((found, 6))


def test_categories_by_name_or_id():
    image = AnnotatedImage(1, "", 1, 1, [AnnotatedObject([], (0, 0, 1, 1), 1, category_id="7")])
    annotations = Annotations(Path("truth.json"), [image], {7: "cat", 8: "dog", 9: "8"})
    assert category_ids(annotations, "cat") == {7, "7"}
    assert category_ids(annotations, ["8", 7]) == {9, 7, "7"}
    with pytest.raises(InputError, match="truth.json has no category 'person'"):
        category_ids(annotations, "voc")


def test_voc_is_twenty_classes_of_coco(shared_data):
    annotations = read_annotations(shared_data / "coco/annotations/val.json")
    assert len(category_ids(annotations, "voc")) == len(VOC_CLASSES) == 20
