import numpy as np
import pytest
from mmdet.registry import TRANSFORMS
from skimage import data

from sampfx.datasets import RandomJPEG, Repeatable
from sampfx.errors import InputError


def test_a_lower_quality_changes_the_pixels_more_and_nothing_else():
    image, errors = data.coffee(), []
    for quality in (95, 30):
        transform = TRANSFORMS.build({"type": "RandomJPEG", "qualities": (quality, quality)})
        saved = transform({"img": image, "img_id": 7})
        assert saved["img_id"] == 7 and saved["img"].dtype == np.uint8
        errors.append(np.abs(saved["img"].astype(int) - image).mean())

    assert 0 < errors[0] < errors[1] < 10
    assert np.array_equal(image, data.coffee())


def test_its_outcomes_can_be_limited_for_a_feature_cache():
    transform, image = Repeatable([RandomJPEG((5, 95))], outcomes=2), data.coffee()[:32, :32]
    assert len({transform({"img": image, "img_id": 1})["img"].tobytes() for _ in range(40)}) == 2


@pytest.mark.parametrize("qualities", [(90, 50), (0, 50), (50, 101)])
def test_impossible_qualities_are_refused(qualities):
    with pytest.raises(InputError, match="qualities"):
        RandomJPEG(qualities)
