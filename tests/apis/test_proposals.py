import io
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import sampfx
from sampfx.errors import InputError
from sampfx.evaluation.measurements import COLUMNS
from sampfx.inference.proposals import Proposals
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


def test_each_mask_is_measured_with_its_number_and_class_on_its_own_photograph():
    found = proposals_of(BOXES[2:], [0.5, 0.25], labels=np.array([1, 0]), classes=("a", "b"))
    table = found.measure(Image.new("RGBA", (120, 100), (1, 2, 3, 9)), pixel_size=2)
    assert tuple(table) == COLUMNS and all(
        len(x) == 0 for x in found[:0].measure(found.masks[0]).values()
    )
    names = "object", "class", "score", "area", "mean_blue"
    assert [table[n].tolist() for n in names] == [
        [1, 2],
        ["b", "a"],
        [0.5, 0.25],
        [1600, 400],
        [3, 3],
    ]
    with pytest.raises(InputError, match="cannot measure .* on an image of 100x120"):
        found.measure(np.zeros((120, 100), np.uint8))


@pytest.mark.parametrize("options", [{"top": -1}, {"max_overlap": 30}, {"min_score": 50}])
def test_a_selection_that_means_nothing_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6]).select(**options)


def test_classes_follow_their_proposals_into_the_records():
    named = dict(labels=np.array([1, 0, 0, 1]), classes=("fig", "date"), threshold=0.0)
    found = proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6], **named)
    assert [item["category_id"] for item in found.objects().to_coco()] == [2, 1, 2]
    found = proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6], category_ids=(7, 3), **named)
    assert [item["category_id"] for item in found[1:].to_coco()] == [7, 7, 3]


def test_the_label_map_numbers_the_masks_and_the_better_keeps_shared_pixels():
    found = proposals_of(BOXES, [0.9, 0.8, 0.7, 0.6])
    labels = found.label_map()
    assert labels.dtype == np.int32 and np.unique(labels).tolist() == [0, 1, 3, 4]
    np.testing.assert_array_equal(labels == 1, found.masks[0])
    np.testing.assert_array_equal(labels > 0, found.masks.any(0))
    assert not found[:0].label_map().any()


def test_supervision_gets_masks_and_class_names():
    pytest.importorskip("supervision")
    found = proposals_of(BOXES[2:], [0.9, 0.8], labels=np.array([1, 0]), classes=("fig", "date"))
    detections = found.to_supervision()
    assert detections.area.tolist() == [400, 100] and detections.xyxy.tolist() == BOXES[2:]
    assert detections["class_name"].tolist() == ["date", "fig"]
    assert proposals_of(BOXES, [1] * 4).to_supervision().class_id.tolist() == [0] * 4
    assert len(found[:0].to_supervision()) == 0


def test_without_supervision_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(ImportError, match="pip install supervision"):
        proposals_of(BOXES, [1] * 4).to_supervision()


def test_a_notebook_shows_the_objects_on_their_photograph(model_files, scene):
    proposer, file = sampfx.Proposer(*model_files), io.BytesIO()
    Image.fromarray(scene).save(file, "PNG")
    for image in (scene, file.getvalue(), torch.from_numpy(scene).permute(2, 0, 1)):
        found = proposer(image)
        shown = np.array(Image.open(io.BytesIO(found._repr_png_())))
        np.testing.assert_array_equal(shown, found.objects().draw(scene))
        assert (shown[10, 30] != scene[10, 30]).any() and (shown[15, 65] == scene[15, 65]).all()
    assert Image.open(io.BytesIO(proposals_of(BOXES, [1] * 4)._repr_png_())).size == (120, 100)
