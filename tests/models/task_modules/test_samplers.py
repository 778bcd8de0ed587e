import numpy as np
import pytest

from sampfx.models.task_modules.samplers import (
    NearMissSampler,
    NegativeCellSampler,
    ObjectBalancedSampler,
    draw,
)
from sampfx.models.task_modules.window_assigners import CentredWindowAssigner, IoUWindowAssigner
from sampfx.ops.boxes import box_iou, enlarged
from sampfx.structures.objects import Samples
from sampfx.structures.windows import ALTERNATIVE, PROMPTED, PROPOSED


@pytest.fixture(autouse=True)
def seed():
    np.random.seed(0)


def proposed(*groups):
    """So many windows for each (count, box), all from level 1."""
    boxes = np.array([box for count, box in groups for _ in range(count)], float)
    return Samples.of(boxes, np.full(len(boxes), -1), levels=1)


def test_a_draw_follows_the_chances_and_never_repeats():
    allowed, chances = np.array([True, False, True, True]), np.array([1, 9, 2, 5])
    firsts = np.bincount([draw(allowed, 1, chances)[0] for _ in range(2000)])
    assert firsts / 2000 == pytest.approx(np.array([1, 0, 2, 5]) / 8, abs=0.03)
    assert sorted(draw(allowed, 9)) == [0, 2, 3] and not len(draw(allowed, 0))


def test_a_soam_learns_three_negatives_for_each_positive_and_none_on_a_crowd():
    positive, ignored = np.arange(40) < 2, np.arange(40) % 2 == 0
    weights = NegativeCellSampler().sample(positive, ignored)
    assert set(weights) == {0, 1 / 8} and weights[positive].all() and not weights[2::2].any()
    assert not NegativeCellSampler().sample(positive & False, ignored).any()


def test_the_papers_windows_come_in_their_three_kinds(objects_of):
    objects = objects_of((20, 20, 60, 60), crowds=[(150, 150, 256, 256)])
    kinds = (0, 0, 80, 80), (20, 0, 100, 80), (150, 0, 230, 80)
    sampler = NearMissSampler(4, 3, 2)

    found = sampler.sample(proposed(*((9, box) for box in kinds)), objects, CentredWindowAssigner())

    assert found.boxes[:, 0].tolist() == [0] * 4 + [20] * 3 + [150] * 2
    assert found.gt_indices.tolist() == [0] * 4 + [-1] * 5 and (found.levels == 1).all()
    on_crowd = proposed((9, (160, 160, 240, 240)))
    assert not len(sampler.sample(on_crowd, objects, CentredWindowAssigner()))


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (1, 0.5)])
def test_balance_draws_a_level_of_few_windows_as_often_as_one_of_many(objects_of, balance, share):
    boxes, levels = np.tile([0.0, 0, 80, 80], (20, 1)), np.arange(20) // 18
    windows, objects = (
        Samples.of(boxes, np.full(20, -1), levels=levels),
        objects_of((20, 20, 60, 60)),
    )
    sampler, assigner = NearMissSampler(1, 0, 0, balance), CentredWindowAssigner()
    drawn = [sampler.sample(windows, objects, assigner).levels for _ in range(400)]
    assert np.mean(drawn) == pytest.approx(share, abs=0.06)


def test_objects_are_drawn_by_their_weight_however_many_windows_they_have(objects_of):
    boxes = (0, 0, 64, 64), (100, 0, 164, 64), (0, 100, 64, 164)
    objects, windows = objects_of(*boxes, taught={2: 0.5}), proposed((50, boxes[0]))
    sampler = ObjectBalancedSampler(1, 0, 0, model_label_weight=0.5)

    drawn = [sampler.sample(windows, objects, IoUWindowAssigner()).gt_indices for _ in range(600)]

    shares = np.bincount(np.concatenate(drawn)) / 600
    assert shares == pytest.approx(np.array([4, 4, 1]) / 9, abs=0.05)


def test_background_comes_from_the_best_and_the_rest_but_not_from_crowds(objects_of):
    windows = proposed((9, (200, 200, 240, 240)), (6, (1, 0, 9, 9)), (30, (2, 0, 9, 9)))
    objects = objects_of(crowds=[(190, 190, 256, 256)])

    found = ObjectBalancedSampler(5, 3, 2, 4, 4).sample(windows, objects, IoUWindowAssigner())

    assert found.boxes[:, 0].tolist() == [1] * 3 + [2] * 2 and (found.gt_indices == -1).all()


def test_prompts_fit_their_objects_and_alternatives_ask_for_the_second(objects_of):
    saucer, cup, alone = (10, 10, 110, 110), (20, 20, 105, 105), (150, 150, 240, 240)
    objects = objects_of(saucer, cup, alone)
    windows = proposed(*((9, box) for box in enlarged(objects.boxes[[0, 2]], 1.25)))
    sampler = ObjectBalancedSampler(6, 0, 0, prompts=2, alternatives=8)

    found = sampler.sample(windows, objects, IoUWindowAssigner(tie=0.5))

    plain, prompts, again = (
        found[found.kinds == kind] for kind in (PROPOSED, PROMPTED, ALTERNATIVE)
    )
    assert len(plain) == 6 and set(plain.gt_indices) <= {0, 2}
    assert again.gt_indices.tolist() == [1] * 6 + [-1] * 2
    ideal = enlarged(objects.boxes[prompts.gt_indices], 1.25)
    assert len(prompts) == 2 and box_iou(prompts.boxes, ideal).min() > 0.85


def test_a_large_object_is_drawn_at_most_large_weight_times_as_often(objects_of):
    objects = objects_of((0, 0, 64, 64), (0, 0, 256, 256))
    sampler = ObjectBalancedSampler(1, 0, 0, large_weight=3)
    windows = proposed((1, (0, 0, 1, 1)))
    drawn = [sampler.sample(windows, objects, IoUWindowAssigner()).gt_indices for _ in range(400)]
    assert np.concatenate(drawn).mean() == pytest.approx(0.75, abs=0.06)
