import pytest

from sampfx.structures.frame import Frame


def test_an_enlarged_photograph_is_worked_on_at_its_own_size():
    frame = Frame.of(
        {"img_shape": (598, 896), "ori_shape": (427, 640), "scale_factor": (1.4, 598 / 427)}
    )
    assert frame.work == frame.photo == (427, 640)
    assert frame.factors(frame.photo) * [896, 598, 448, 0] == pytest.approx([640, 427, 320, 0])


def test_a_reduced_photograph_is_worked_on_at_the_size_of_the_input():
    frame = Frame.of(
        {"img_shape": (300, 400), "ori_shape": (3000, 4000), "scale_factor": (0.1, 0.1)}
    )
    assert (frame.work, frame.photo) == ((300, 400), (3000, 4000))


def test_a_crop_keeps_its_own_view():
    frame = Frame.of({"img_shape": (100, 60), "ori_shape": (400, 400), "scale_factor": (2, 2)})
    assert frame.work == (50, 30)
