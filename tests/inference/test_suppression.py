import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.inference.suppression import Suppression
from sampfx.structures.masks import CompactMasks

# The first two have an IoU of 0.6.
MASKS = CompactMasks.paste(np.ones((3, 1, 1)), [[0, 0, 6, 4], [0, 0, 10, 4], [0, 5, 4, 9]], 10, 10)
SCORES = np.array([0.8, 0.9, 0.5])


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, {1: 0.9, 0: 0.8, 2: 0.5}),
        ({"iou_threshold": 0.5}, {1: 0.9, 2: 0.5}),
        ({"type": "nms", "iou_threshold": 0.7, "min_score": 0.6}, {1: 0.9, 0: 0.8}),
        ({"sigma": 0.36}, {1: 0.9, 2: 0.5, 0: 0.8 / np.e}),
        ({"type": "soft_nms", "iou_threshold": 0.5}, {1: 0.9, 2: 0.5, 0: 0.8 * 0.4}),
        ({"type": "soft_nms", "iou_threshold": 0.5, "min_score": 0.4}, {1: 0.9, 2: 0.5}),
        ({"sigma": None, "iou_threshold": 0.5}, {1: 0.9, 2: 0.5}),
    ],
)
def test_each_kind_gives_the_scores_worked_by_hand(config, expected):
    for limit in (9, 1):
        kept, scores = Suppression.of(config)(MASKS, SCORES, limit)
        assert kept.tolist() == list(expected)[:limit]
        assert scores == pytest.approx(list(expected.values())[:limit])
    assert not len(Suppression.of(config)(MASKS[:0], SCORES[:0], 9)[0])


@pytest.mark.parametrize(
    "config",
    [
        {"type": "nms", "sigma": 0.5},
        {"sigma": 0.5, "iou_threshold": 0.5},
        {"type": "soft_nms", "method": "gaussian", "iou_threshold": 0.5},
        {"type": "matrix_nms"},
        {"type": "soft_nms"},
        {"iou_threshold": 0.5, "class_agnostic": True},
    ],
)
def test_a_field_that_would_be_ignored_is_an_error(config):
    with pytest.raises(InputError, match="^test_cfg.nms"):
        Suppression.of(config, "test_cfg.nms")
