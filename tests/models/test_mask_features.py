import math

import pytest
import torch

from sampfx.models.classifiers.mask_features import ELONGATION, LOG_SIZE, pool_features
from sampfx.structures.windows import Pyramid, WindowMasks


def test_features_are_means_inside_and_beside_each_mask_of_its_own_image():
    # One channel, which is the image's number plus 1 on the left half and 0 on the right.
    images = torch.zeros(2, 3, 64, 160)
    images[..., :80] = torch.tensor([1.0, 2.0])[:, None, None, None]
    stages = [images[:, :1, ::stride, ::stride] for stride in (2, 4, 8)]
    logits = torch.full((2, 20, 20), -20.0)
    logits[:, :, :8] = 20
    boxes, zeros = torch.tensor([[48.0, 16, 128, 48]] * 2), torch.zeros(2, dtype=torch.int64)
    masks = WindowMasks(boxes, torch.arange(2), zeros, torch.full((2,), 0.5), logits)

    found = pool_features(images, stages, Pyramid(stages[2:], [8], stages[1], 4), masks)
    assert found.widths == [1] * 5
    inside, beside = found.appearance[:, :4], found.appearance[:, 4]
    assert torch.allclose(inside, torch.tensor([[1.0], [2.0]]).expand(2, 4), atol=0.01)
    assert beside.abs().max() < 0.01
    # The mask is a square of 32 pixels, in a window that is none.
    assert found.measures[0, LOG_SIZE] == pytest.approx(math.log(32), abs=1e-3)
    assert found.measures[0, ELONGATION] == pytest.approx(0, abs=1e-3)
