import io
import os

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from sampfx.errors import InputError
from sampfx.io.images import as_rgb, read_image, read_strengths

RGB = np.random.default_rng(0).integers(0, 4, (6, 9, 3), dtype=np.uint8) * 85
GREY = RGB[..., :1].repeat(3, axis=2)


@pytest.mark.parametrize(
    ("mode", "suffix", "expected"),
    [
        ("L", "png", GREY),
        ("LA", "png", GREY),
        ("RGBA", "png", RGB),
        ("RGBA", "webp", RGB),
        ("P", "png", RGB),
        ("P", "bmp", RGB),
        ("CMYK", "tif", RGB),
        ("RGB", "bmp", RGB),
    ],
)
def test_every_mode_reads_as_the_same_rgb(tmp_path, mode, suffix, expected):
    picture = Image.fromarray(expected)
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / f"a.{suffix}", lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), expected)
    np.testing.assert_array_equal(as_rgb(picture), expected)


def test_cmyk_jpeg_is_not_inverted(tmp_path):
    Image.new("RGB", (8, 8), (200, 40, 90)).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg")[4, 4], (200, 40, 90), atol=2)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"grey.{suffix}"), GREY[..., 0].astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / f"colour.{suffix}"), RGB[..., ::-1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(tmp_path / f"grey.{suffix}"), GREY)
    np.testing.assert_array_equal(read_image(tmp_path / f"colour.{suffix}"), RGB)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_exif_rotation_is_applied_and_checked_against_annotations(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"turned.{suffix}"
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(path, size=(6, 9)), RGB)
    with pytest.raises(InputError, match=r"turned.* 9x6.* 6x9.*EXIF"):
        read_image(path, size=(9, 6))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        read_image(path)


def test_truncated_file_that_the_caller_opened_is_named(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "cut.bmp")
    os.truncate(tmp_path / "cut.bmp", 100)
    with Image.open(tmp_path / "cut.bmp") as picture, pytest.raises(InputError, match="cut.bmp"):
        as_rgb(picture)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="gone.jpg: No such file"):
        read_image(tmp_path / "gone.jpg")


@pytest.mark.parametrize(
    "array",
    [
        RGB.astype(np.uint16) * 257,
        (RGB.astype(np.uint16) * 257).astype(">u2"),
        RGB / 255,
        (RGB / 255).astype(np.float16),
        np.asfortranarray(RGB),
        np.broadcast_to(RGB, RGB.shape),
        np.dstack([RGB, np.full((6, 9), 255, np.uint8)]),
    ],
)
def test_arrays_of_every_kind_give_the_same_pixels(array):
    pixels = as_rgb(array)
    np.testing.assert_array_equal(pixels, RGB)
    assert pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.flags.writeable


@pytest.mark.parametrize(
    ("image", "shown"),
    [
        (np.full((5, 5, 3), np.nan), "nan"),
        (RGB.astype(np.float32), "0 to 255"),
        (RGB.transpose(2, 0, 1), r"\(3, 6, 9\)"),
        (RGB.astype(np.int64), "int64"),
        (RGB[:0], r"\(0, 9, 3\)"),
        ([1, 2], "list"),
    ],
)
def test_wrong_array_shows_what_was_received(image, shown):
    with pytest.raises(InputError, match=shown):
        as_rgb(image)


def test_bytes_and_open_files_are_decoded(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    with path.open("rb") as file:
        for image in (content, bytearray(content), memoryview(content), io.BytesIO(content), file):
            np.testing.assert_array_equal(as_rgb(image), RGB)
        with pytest.raises(InputError, match="a.png: .*read to its end"):
            as_rgb(file)
    with path.open() as file, pytest.raises(InputError, match="a.png: it is open as text"):
        as_rgb(file)
    with pytest.raises(InputError, match="the encoded image: not an image"):
        as_rgb(b"<html>")


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.float16, torch.bfloat16])
def test_tensors_have_their_channels_first_or_last(dtype):
    last = torch.from_numpy(RGB)
    if dtype.is_floating_point:
        last = (last / 255).to(dtype).requires_grad_()
    for tensor in (last, last.permute(2, 0, 1), last.permute(2, 0, 1)[None]):
        np.testing.assert_array_equal(as_rgb(tensor), RGB)
    np.testing.assert_array_equal(as_rgb(last[None, ..., 0]), GREY)
    with pytest.raises(InputError, match=r"\(2, 3, 6, 9\)"):
        as_rgb(last.permute(2, 0, 1).expand(2, -1, -1, -1))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_named_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="a.jpg: it is a pipe"):
        read_image(tmp_path / "a.jpg")


def test_strengths_keep_their_scale(tmp_path):
    Image.fromarray(np.uint16([[0, 13107]])).save(tmp_path / "weak.png")
    np.testing.assert_allclose(read_strengths(tmp_path / "weak.png"), [[0, 0.2]])
