import numpy as np
import pytest
import torch

from sampfx.models.window_heads.window_head import WindowHead, box_shares
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import Pyramid, grid_windows

SMALL = dict(levels=[8], in_channels=[3], fine_channels=3, channels=2, objectness_widths=(4, 4))
FEATURES = torch.linspace(-2, 2, 3 * 12 * 12).view(1, 3, 12, 12).square()
PYRAMID = Pyramid([FEATURES], [8], FEATURES, 8)


def test_the_foreground_target_is_the_filled_box():
    shares = box_shares(np.array([[12.0, 8, 32, 24]]), np.array([[0.0, 0, 80, 80]]))[0]
    assert shares[1, :5].tolist() == [0, 0.5, 1, 1, 0]
    assert shares.sum() == 20 * 16 / 64


@pytest.mark.parametrize("standardise", [True, False])
def test_only_standardising_makes_a_mask_depend_on_the_other_windows(standardise):
    torch.manual_seed(0)
    head, windows = WindowHead(**SMALL, standardise=standardise).eval(), grid_windows(PYRAMID)
    few, many = (head.segment(PYRAMID, windows[:count]).logits[0] for count in (2, 99))
    assert torch.allclose(few, many, atol=1e-4) != standardise


@pytest.mark.parametrize(
    ("learns_quality", "logit", "target"), [(False, -9, 1), (True, -9, 0), (True, 9, 0.5)]
)
def test_objectness_may_learn_the_masks_quality_times_the_weight(learns_quality, logit, target):
    head, window = WindowHead(**SMALL, learns_quality=learns_quality), np.array([[0.0, 0, 80, 80]])
    objects = Objects.labelled(CompactMasks.paste(np.ones((1, 1, 1)), window, 96, 96))
    torch.nn.init.constant_(head.mask[-2].bias, logit)
    seen = []
    head.loss_cls.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1].item()))

    objects.grades["weight"] = 0.5
    head.loss(PYRAMID, Samples.of(window, np.zeros(1, int)), [objects])

    assert seen == [target]


@pytest.mark.parametrize(("count", "made"), [(2, 5), (7, 7)])
def test_a_short_list_still_gives_nms_enough_masks(count, made):
    head = WindowHead(**SMALL, min_masks=5).eval()
    assert len(head.predict(PYRAMID, grid_windows(PYRAMID), count)) == made
