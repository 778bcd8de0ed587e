import numpy as np
import pytest

from sampfx.errors import InputError
from sampfx.inference.prompts.checks import checked_boxes, checked_prompts

SIZE = 100, 200


@pytest.mark.parametrize("box", [[60, 50, 10, 20], [60, 20, 10, 50], [10, 50, 60, 20]])
def test_a_box_may_be_drawn_in_any_direction(box):
    assert checked_boxes([box], SIZE).tolist() == [[10, 20, 60, 50]]


@pytest.mark.parametrize("last", [1, 1.002, 1.3, -0.002])
def test_shares_that_overshoot_the_image_are_still_no_pixels(last):
    shares = np.array([[0.1, 0.2, 0.5, 0.6], [0.5, 0.5, 0.9, last]])
    with pytest.raises(InputError, match="boxes must be in pixels"):
        checked_boxes(shares, SIZE)
    with pytest.raises(InputError, match="points must be in pixels"):
        checked_prompts(None, shares.reshape(-1, 2), None, SIZE)


def test_a_tiny_box_in_the_corner_is_in_pixels_if_the_others_are():
    boxes = [[0, 0, 0.8, 0.9], [10, 20, 60, 50]]
    assert checked_boxes(boxes, SIZE).tolist() == boxes
    with pytest.raises(InputError, match=r"boxes\[1\].*has no area"):
        checked_boxes([boxes[1], [5, 5, 5, 9]], SIZE)
