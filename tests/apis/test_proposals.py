import numpy as np

from sampfx.apis.proposals import Proposals
from sampfx.structures.masks import CompactMasks


def proposals_of(boxes, scores, **fields):
    dense = np.zeros((len(boxes), 100, 120), bool)
    for mask, (left, top, right, bottom) in zip(dense, boxes, strict=True):
        mask[top:bottom, left:right] = True
    masks = CompactMasks.from_dense(dense)
    return Proposals(masks.boxes, np.float32(scores), masks, **fields)


BOXES = [[10, 10, 30, 30], [11, 10, 30, 30], [28, 10, 48, 30], [60, 60, 70, 70]]


def test_a_models_own_threshold_takes_the_place_of_the_automatic_rule():
    scores = [0.9, 0.8, 0.1, 0.04]
    objects = proposals_of(BOXES, scores, threshold=0.05).objects()
    assert objects.boxes.tolist() == [BOXES[0], [30, 10, 48, 30]]
    assert objects.masks.sum(0).max() == 1
    assert len(proposals_of(BOXES, scores, threshold=0.95).objects()) == 0


def test_classes_follow_their_proposals_into_the_records():
    named = dict(labels=np.array([1, 0, 0, 1]), classes=("fig", "date"), threshold=0.0)
    found = proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6], **named)
    assert [item["category_id"] for item in found.objects().to_coco()] == [2, 1, 2]
    found = proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6], category_ids=(7, 3), **named)
    assert [item["category_id"] for item in found[1:].to_coco()] == [7, 7, 3]
