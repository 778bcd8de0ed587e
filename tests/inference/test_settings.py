from itertools import pairwise

from sampfx.inference.settings import TEST_DEFAULTS, Budget

SCALED = {"windows": 1200, "windows_per_mask": 3, "alternatives": 60, "outlines": 300}


def budget(second_pass=150, **settings):
    return Budget.of(TEST_DEFAULTS | settings, second_pass)


def test_without_windows_per_mask_few_masks_cost_as_much_as_many():
    assert budget(windows=1200, max_per_img=10) == (10, 1200, 150, 0, 1350)
    assert budget(windows=1200, max_per_img=5000).windows == 5000
    assert budget(refine=False).outlines == 0


def test_a_quarter_of_the_windows_get_half_of_the_further_work():
    assert budget(**SCALED) == (1000, 990, 150, 60, 300)
    quarter = budget(**SCALED, max_per_img=100)
    assert quarter == (100, 300, 75, 30, 100)
    assert quarter.times(0.01) == (1, 3, 1, 1, 1)


def test_more_masks_never_get_less_and_very_few_get_as_much_as_fifty():
    found = [budget(**SCALED, max_per_img=count) for count in (1, 50, 51, 400, 1000, 9000)]
    assert found[0][1:] == found[1][1:]
    assert all(a <= b for pair in pairwise(found) for a, b in zip(*pair, strict=True))
