import numpy as np
import pytest

from sampfx.io.images.pixels import to_rgb

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.integers(13, 60, (60, 80, 3), np.uint8)
PICTURE[10:30, 20:50] += np.uint8(145)
WIDE = PICTURE.astype(np.uint16)


def assert_shows_the_picture(rgb, where=np.s_[:]):
    assert np.corrcoef(rgb[where].ravel(), PICTURE[where].ravel())[0, 1] > 0.999
    assert np.ptp(rgb[where]) >= 185


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_any_depth_gives_the_values_of_eight_bits(bits, dtype):
    np.testing.assert_array_equal(to_rgb((WIDE << (bits - 8)).astype(dtype)), PICTURE)


@pytest.mark.parametrize(
    "samples",
    [WIDE * 5 + 29_000, WIDE.astype(np.int16) * 8 - 1000, WIDE * 16 / 65535, WIDE / 10 + 290],
    ids=["thermal", "signed", "12 bits as floats", "kelvin"],
)
def test_a_narrow_range_is_stretched(samples):
    assert_shows_the_picture(to_rgb(samples, any_range=True))


def test_hot_and_dead_pixels_do_not_set_the_range():
    for samples in (WIDE * 4, WIDE * 5 + 29_000):
        samples[40, 3], samples[50, 70] = 65535, 0
        rgb = to_rgb(samples)
        assert_shows_the_picture(rgb, np.s_[:40])
        assert rgb[40, 3].min() == 255 and rgb[50, 70].max() == 0


def test_one_small_bright_object_does_set_it():
    samples = RANDOM.integers(100, 120, (300, 300), np.uint16)
    samples[5:9, 5:9] = 3000
    rgb = to_rgb(samples)
    assert rgb[6, 6, 0] > 180 and rgb[20:].max() < 10


@pytest.mark.parametrize(("dtype", "nothing"), [("u2", 0), ("f4", np.nan), ("f4", -3.4e38)])
def test_a_border_without_data_does_not_set_it(dtype, nothing):
    samples = (WIDE * 5 + 29_000).astype(dtype)
    samples[50:] = nothing
    rgb = to_rgb(samples, any_range=True)
    assert_shows_the_picture(rgb, np.s_[:50])
    assert not rgb[50:].any()


def test_a_drawing_on_black_keeps_its_shades():
    drawing = np.uint8([[0, 0, 200, 210]])
    for samples in (drawing * np.uint16(257), drawing / 255):
        np.testing.assert_array_equal(to_rgb(samples)[..., 0], drawing)


@pytest.mark.parametrize("value", [np.uint16(0), np.uint16(65535), np.int16(-5), np.float32(0.5)])
def test_a_flat_image_stays_flat(value):
    assert np.ptp(to_rgb(np.full((4, 5), value))) == 0


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.uint16(16), np.float32(1 / 255)])
@pytest.mark.parametrize("shade", [0, 128, 255])
def test_shapes_of_any_shade_stand_out_from_a_transparent_ground(shade, scale):
    samples = np.full((20, 20, 4), shade, np.uint8)
    samples[..., 3] = 0
    samples[5:10, 5:10, 3] = 255
    for rgb in (to_rgb(samples * scale), to_rgb(samples[..., 2:] * scale)):
        assert rgb[7, 7].tolist() == [shade] * 3
        assert np.linalg.norm(rgb[0, 0] - rgb[7, 7].astype(int)) > 120


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_hidden_pixels_count_for_nothing_and_half_clear_ones_by_half(dtype):
    samples = np.dstack([PICTURE, np.full((60, 80), 255)]).astype(dtype)
    samples[40:, :, 3], samples[0, 0] = 0, (28, 28, 28, 128)
    other = samples.copy()
    other[45:55, 10:30, :3] = np.iinfo(dtype).max
    rgb = to_rgb(samples)
    np.testing.assert_array_equal(to_rgb(other), rgb)
    np.testing.assert_array_equal(rgb[1:40], PICTURE[1:40])
    assert (rgb[40:] == 128).all() and (rgb[0, 0] == 78).all()
