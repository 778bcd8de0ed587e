from dataclasses import replace

import numpy as np
import pytest

from sampfx.inference.outputs import Outputs
from sampfx.inference.ranking import NEUTRAL_SIZE
from sampfx.inference.settings import TEST_DEFAULTS
from sampfx.structures.frame import Frame

SIZE = 130, 130


def outputs_of(boxes, scores):
    count = len(boxes)
    return Outputs(np.float32(boxes), np.zeros(count), np.float32(scores), np.ones((count, 1, 1)))


def chosen(outputs, **settings):
    return outputs.candidates(Frame(SIZE, SIZE, SIZE), TEST_DEFAULTS | settings).best(SIZE, 1000)


def test_size_power_puts_an_object_before_a_speck_but_leaves_a_classifiers_scores():
    side = round(130 * NEUTRAL_SIZE)
    boxes = [[0, 0, 2, 2], [20, 0, 20 + side, side], [0, 40, 4 * side, 40 + 4 * side]]
    outputs = outputs_of(boxes, [0.5, 0.4, 0.3])

    assert chosen(outputs).scores == pytest.approx([0.5, 0.4, 0.3])
    assert chosen(outputs, size_power=0.5).scores == pytest.approx([0.6, 0.4, 0.5 * 0.2**0.5])
    classified = replace(outputs, labels=np.zeros(3, int))
    assert chosen(classified, size_power=0.5).scores == pytest.approx([0.5, 0.4, 0.3])


def test_copy_iou_puts_a_copy_behind_another_object():
    outputs = outputs_of([[0, 0, 40, 40], [0, 0, 40, 39], [60, 60, 80, 80]], [0.9, 0.9, 0.2])
    assert chosen(outputs, nms={"sigma": 1.5}).boxes[1, 0] == 0
    assert chosen(outputs, nms={"sigma": 1.5}, copy_iou=0.9).boxes[1, 0] == 60
