"""Clicks on the shipped models, with their default options."""

from functools import cache

import numpy as np
import pytest
from skimage import data

import sampfx

# In scikit-image's coffee.
SAUCER, RIM, CUP, COFFEE, SPOON, TABLE = [
    (150, 260),
    (420, 200),
    (290, 230),
    (290, 140),
    (360, 280),
    (550, 60),
]
AROUND_SAUCER = [75, 70, 480, 390]
both_models = pytest.mark.parametrize("model", ["sampfx-tiny", "sampfx-fast"])


@cache
def clicker(model="sampfx-tiny"):
    proposer = sampfx.Proposer(model)
    encoded = proposer.encode(data.coffee())
    return lambda **prompts: proposer(encoded, **prompts)


def holds(mask, *points):
    return [bool(mask[int(y), int(x)]) for x, y in points]


def test_a_click_on_the_saucer_gives_the_saucer():
    (mask,) = clicker()(points=[SAUCER]).masks
    assert holds(mask, SAUCER, RIM, CUP, SPOON, TABLE) == [True, True, False, False, False]


def test_further_clicks_add_and_remove_whole_parts():
    points, labels = [[SAUCER, CUP, COFFEE], [CUP, COFFEE, SAUCER]], [[1, 1, 1], [1, 1, 0]]
    both, cup = clicker()(points=points, labels=labels).masks
    assert holds(both, RIM, (230, 80), TABLE) == [True, True, False]
    assert holds(cup, RIM, (250, 150), TABLE) == [False, True, False]


def test_a_click_says_which_object_in_a_box_is_meant():
    (mask,) = clicker()(boxes=[AROUND_SAUCER], points=[[CUP]], labels=[[0]]).masks
    assert holds(mask, SAUCER, RIM, COFFEE) == [True, True, False]


@both_models
@pytest.mark.parametrize("boxed", [False, True])
def test_a_mask_obeys_even_senseless_clicks(model, boxed):
    random = np.random.default_rng(0)
    points, labels = random.random((6, 3, 2)) * (600, 400), random.integers(-1, 2, (6, 3))
    points[:3, 1], labels[:, 0], labels[:3, 1] = np.abs(points[:3, 0] - 3), 1, 0
    boxes = [AROUND_SAUCER] * 6 if boxed else None
    found = clicker(model)(boxes=boxes, points=points, labels=labels, multimask=True)
    for n, mask in enumerate(found.masks):
        used = labels[n // 3] >= 0
        assert holds(mask, *points[n // 3, used]) == (labels[n // 3, used] == 1).tolist()
    assert len(found) == 18


@both_models
def test_a_place_without_a_click_changes_nothing(model):
    alone = clicker(model)(points=[[SAUCER, CUP]], labels=[[1, 0]])
    filled = clicker(model)(points=[[(np.nan, 0), SAUCER, (-1, -1), CUP]], labels=[[-1, 1, -1, 0]])
    assert filled.to_coco() == alone.to_coco()


@both_models
def test_the_three_alternatives_are_not_all_one_mask(model):
    found = clicker(model)(points=[COFFEE, SPOON], multimask=True)
    assert [holds(mask, COFFEE) for mask in found.masks[:3]] == [[True]] * 3
    assert [holds(mask, SPOON) for mask in found.masks[3:]] == [[True]] * 3
    assert found.compact.areas[:3].max() > 2 * found.compact.areas[:3].min()
