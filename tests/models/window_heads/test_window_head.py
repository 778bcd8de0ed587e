import numpy as np

from sampfx.models.window_heads.window_head import box_shares


def test_the_foreground_target_is_the_filled_box():
    shares = box_shares(np.array([[12.0, 8, 32, 24]]), np.array([[0.0, 0, 80, 80]]))[0]
    assert shares[1, :5].tolist() == [0, 0.5, 1, 1, 0]
    assert shares.sum() == 20 * 16 / 64
