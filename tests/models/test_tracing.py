from dataclasses import replace

import numpy as np
import pytest
import torch

from sampfx.errors import InputError
from sampfx.models.serving.tracing import Trace
from sampfx.structures.masks import CompactMasks

ENLARGE = {"type": "Resize", "scale_factor": 2.0}


@pytest.fixture
def trace(quick_model, shapes_batch):
    """Of a photograph of 80 x 64, which the network sees twice as large."""

    def trace(name, **changes):
        batch = shapes_batch((64, 80), steps=[ENLARGE])
        packed = {key: value[0] for key, value in batch.items()}
        return Trace(quick_model(name, **changes).eval(), packed)

    return trace


def attend(found, scores):
    attention = found.encoding.attention
    attention = replace(attention, windows=replace(attention.windows, scores=scores))
    found.encoding = replace(found.encoding, attention=attention)


def filled(boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, 64, 80)


def test_window_counts_of_a_case_worked_by_hand(trace):
    found = trace("attentionmask", levels=[8, 16], test_cfg={"windows": 3, "max_per_img": 3})
    # S8 has 17 x 21 points and S16 9 x 11. Two on the first object are kept, and a stray one.
    scores = torch.zeros(17 * 21 + 9 * 11)
    scores[[5 * 21 + 5, 5 * 21 + 6, 17 * 21]] = 0.9
    attend(found, scores)
    # In the input, each is 6 cells of its level and centred on a point: 3 x 3 windows are positive.
    boxes = np.array([[16, 16, 64, 64], [48, 16, 144, 112]]) / 2

    counts = found.window_counts(filled(boxes))

    assert counts.tolist() == [[357, 99], [2, 1], [9, 9], [2, 0], [1, 1], [1, 0]]


def test_adaptive_window_counts_equal_a_slow_count(trace):
    found = trace("sampfx", test_cfg={"windows": 150, "max_per_img": 150})
    boxes = np.array([[8, 8, 28, 28], [24, 8, 66, 50], [0, 0, 2, 2]], float)

    def gt_index(window):
        centres, halves = boxes[:, :2] + boxes[:, 2:], 1.25 * (boxes[:, 2:] - boxes[:, :2])
        low, high = (
            np.maximum(centres - halves, window[:2]),
            np.minimum(centres + halves, window[2:]),
        )
        shared = (high - low).clip(min=0).prod(1)
        ious = shared / ((2 * halves).prod(1) + np.prod(window[2:] - window[:2]) - shared)
        return ious.argmax() if ious.max() > 0.45 else None

    counts = found.window_counts(filled(boxes))

    kept = found.soam.select(found.encoding.attention.windows, 150, 1)
    gt_indices = [gt_index(window) for window in kept.boxes.numpy()]
    hits = [
        level
        for level, own in zip(kept.levels.tolist(), gt_indices, strict=True)
        if own is not None
    ]
    assert counts[:2].sum(1).tolist() == [16 * 20 + 8 * 10, 150]
    assert hits and counts[3].tolist() == [hits.count(0), hits.count(1)]
    assert counts[4].tolist() == [2, 1] and counts[5].sum() == len(set(gt_indices) - {None})
    assert not found.window_counts(filled(boxes[:0]))[2:].any()


def test_a_point_of_attention_is_drawn_where_it_lies_in_the_photograph(trace):
    papers, adaptive = trace("attentionmask", levels=[8, 16]), trace("sampfx")
    attend(papers, torch.eye(456)[357 + 2 * 11 + 3])  # the corner at (48, 32) of the input
    attend(adaptive, torch.eye(400)[320 + 2 * 10 + 3])  # the cell that starts there

    for found, (left, top) in ((papers, (20, 12)), (adaptive, (24, 16))):
        expected = np.zeros((2, 64, 80), bool)
        expected[1, top : top + 8, left : left + 8] = True
        assert np.array_equal(np.stack(found.attention_maps()) > 0.5, expected)


@pytest.mark.parametrize("name", ["superpixel-attentionmask", "sampfx"])
def test_the_stages_lead_from_the_coarse_to_the_refined_prediction(trace, name):
    found = trace(name, **{"test_cfg.refined_nms": None, "test_cfg.max_per_img": 5})
    predicted = []
    for refine in (False, True):
        found.model.test_cfg.refine = refine
        with torch.no_grad():
            (sample,) = found.model.predict(found.encoding.images, found.samples)
        predicted.append(sample.pred_instances.masks.compact.to_dense()[1])

    stages = found.stages(1)

    # The prior interpolates probabilities, and a coarse prediction logits.
    assert ((stages.coarse > 0.5) != predicted[0]).sum() < predicted[0].sum() / 50
    assert np.array_equal(stages.refined, predicted[1])
    inside = stages.coarse > 0
    for label in np.unique(stages.labels[inside]):
        own = stages.labels == label
        assert stages.prior[own] == pytest.approx(stages.coarse[own & inside].mean(), abs=1e-4)
    with pytest.raises(InputError, match="1 to 5; got 6"):
        found.stages(5)


def test_a_model_without_soams_is_refused(trace):
    with pytest.raises(InputError, match="no SOAM"):
        trace("attentionmask", soam_head=None)
