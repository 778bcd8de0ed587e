"""Each file gives one picture: by its path, as bytes, and through Pillow where that opens it."""

from contextlib import suppress
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, UnidentifiedImageError

from sampfx.errors import InputError
from sampfx.io.images import as_rgb, read_image

RGB = np.random.default_rng(0).integers(13, 206, (40, 48, 3), np.uint8)
PLANES = RGB.transpose(2, 0, 1)
GREY = RGB[..., :1].repeat(3, axis=2)
ALPHA = np.repeat(np.uint8([255, 0]), 20)[:, None, None].repeat(48, axis=1)
SHOWN = np.where(ALPHA, RGB, 128)


def twelve(values):
    return values.astype(np.uint16) * 16


def assert_reads_as(path, expected, atol=0):
    found = [read_image(path), as_rgb(path.read_bytes())]
    with suppress(UnidentifiedImageError), Image.open(path) as picture:
        found += [as_rgb(picture), as_rgb(picture)]
    for rgb in found:
        np.testing.assert_allclose(rgb.astype(int), expected, atol=atol)


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm", "jp2"])
def test_twelve_bits_in_sixteen_are_not_dark(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if suffix == "jp2" else []
    for samples, expected in [(RGB[..., 0], GREY), (RGB[..., ::-1], RGB)]:
        cv2.imwrite(str(path), twelve(samples), lossless)
        assert_reads_as(path, expected)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "jp2"])
def test_alpha_hides_pixels(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.dstack([RGB, ALPHA])).save(path, lossless=True, exact=True)
    assert_reads_as(path, SHOWN)
    if suffix in ("png", "tif"):
        cv2.imwrite(str(path), np.dstack([twelve(RGB[..., ::-1]), ALPHA * np.uint16(257)]))
        assert_reads_as(path, SHOWN)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("P", "gif"), ("P", "png"), ("L", "png"), ("RGB", "png"), ("I;16", "png")]
)
def test_a_transparent_colour_hides_pixels(tmp_path, mode, suffix):
    picture = Image.fromarray(np.where(ALPHA, GREY, 0)[..., 0]).convert(mode)
    picture.save(tmp_path / f"a.{suffix}", transparency=(0, 0, 0) if mode == "RGB" else 0)
    assert_reads_as(tmp_path / f"a.{suffix}", np.where(ALPHA, GREY, 128))


BANDS = dict(photometric="minisblack", planarconfig="contig")
TIFFS = {
    "interleaved bands": (RGB, BANDS, RGB),
    "planar bands": (PLANES, BANDS | dict(planarconfig="separate", compression="zlib"), RGB),
    "deep bands": (twelve(RGB), BANDS, RGB),
    "ImageJ channels": (PLANES, dict(imagej=True, metadata={"axes": "CYX"}), RGB),
    "OME channels": (
        twelve(PLANES),
        dict(ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
        RGB,
    ),
    "two channels": (PLANES[:2], dict(imagej=True), np.where([1, 1, 0], RGB, 13)),
    "deep planes": (twelve(PLANES), dict(photometric="rgb", planarconfig="separate"), RGB),
    "infrared": (twelve(np.dstack([RGB, ALPHA])), dict(photometric="rgb", extrasamples=[0]), RGB),
    "premultiplied": (
        np.dstack([RGB, ALPHA]) * (ALPHA > 0) * np.uint16(256),
        dict(photometric="rgb", extrasamples=[1]),
        SHOWN,
    ),
    "deep grey and alpha": (
        twelve(np.dstack([RGB[..., 0], ALPHA])),
        BANDS | dict(extrasamples=[2]),
        np.where(ALPHA, GREY, 128),
    ),
    "0 is white": (~(RGB[..., 0] * np.uint16(257)), dict(photometric="miniswhite"), GREY),
    "floats": (RGB / 255, dict(photometric="rgb"), RGB),
    "big-endian BigTIFF": (twelve(RGB), dict(bigtiff=True, byteorder=">"), RGB),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiff_layouts(tmp_path, name):
    samples, options, expected = TIFFS[name]
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    assert_reads_as(tmp_path / "a.tif", expected)


def test_channels_in_lzw_compression(tmp_path):
    first, *rest = map(Image.fromarray, twelve(PLANES))
    options = dict(compression="tiff_lzw", description="ImageJ=1.54\nimages=3\nchannels=3\n")
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, **options)
    assert_reads_as(tmp_path / "a.tif", RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_deep_tiff_is_turned_upright(tmp_path, orientation, compression):
    stored = Image.fromarray(RGB[..., 0])
    stored.getexif()[0x0112] = orientation
    deep = Image.fromarray(twelve(RGB[..., 0]))
    deep.save(tmp_path / "a.tif", exif=stored.getexif(), compression=compression)
    assert_reads_as(tmp_path / "a.tif", ImageOps.exif_transpose(stored).convert("RGB"))


def test_a_preview_is_no_second_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, metadata=None)
        tiff.write(RGB[::2, ::2], subfiletype=1, metadata=None)
        tiff.write(RGB[::5, ::7], metadata=None)
    assert_reads_as(tmp_path / "a.tif", RGB)


@pytest.mark.parametrize(
    ("shape", "options", "layout"),
    [
        ((5, 8, 9), dict(imagej=True, metadata={"axes": "ZYX"}), "stack of 5 slices"),
        ((5, 2, 8, 9), dict(imagej=True, metadata={"axes": "TCYX"}), "5 frames by 2 channels"),
        ((2, 8, 9, 3), dict(metadata=None), "stack of 2 pages"),
        ((5, 8, 9), dict(imagej=True), "of 5 channels"),
        ((8, 9, 6), BANDS, "of 6 bands"),
        ((8, 9, 3), dict(extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "raw file"),
    ],
)
def test_what_is_not_one_picture_is_named(tmp_path, shape, options, layout):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros(shape, np.uint8), **options)
    with pytest.raises(InputError, match=f"a.tif: .*{layout}"):
        read_image(tmp_path / "a.tif")


def test_pages_written_one_by_one_are_a_stack_of_which_pillow_picks_one(tmp_path):
    for plane in twelve(PLANES):
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    with pytest.raises(InputError, match="stack of 3 pages"):
        read_image(tmp_path / "a.tif")
    with Image.open(tmp_path / "a.tif") as picture:
        for page in range(3):
            picture.seek(page)
            np.testing.assert_array_equal(as_rgb(picture)[..., 0], PLANES[page])


@pytest.mark.skipif(find_spec("imagecodecs") is not None, reason="with it, the file is read")
def test_bands_in_a_compression_that_nothing_decodes_are_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **BANDS)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(5)
    with pytest.raises(InputError, match="3 bands of 8 bits in LZW"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", ["png", "tif", "jp2"])
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_truncated_deep_file_is_named(tmp_path, suffix, share):
    cv2.imwrite(str(path := tmp_path / f"cut.{suffix}"), twelve(RGB))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        read_image(path)


@pytest.mark.parametrize("suffix", ["jpe", "mpo", "jp2", "j2k"])
def test_the_relatives_of_jpeg(tmp_path, suffix):
    colour = Image.new("RGB", (40, 40), (200, 40, 90))
    views = dict(save_all=True, append_images=[Image.new("RGB", (40, 40))])
    colour.save(tmp_path / f"a.{suffix}", **(views if suffix == "mpo" else {}))
    assert_reads_as(tmp_path / f"a.{suffix}", colour, atol=3)


GEOTIFF = dict(extratags=[(33550, "d", 3, (0.5, 0.5, 0))])
INFRARED = np.random.default_rng(1).integers(20, 230, (40, 48, 1), np.uint8)
FADE = np.linspace(0, 255, 40 * 48).astype(np.uint8).reshape(40, 48, 1)


@pytest.mark.parametrize("depth", [np.asarray, twelve])
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    ("extras", "tags", "options", "expected"),
    [
        ([INFRARED], [2], GEOTIFF, RGB),
        ([INFRARED], [2], {}, RGB),
        ([INFRARED], [0], GEOTIFF, RGB),
        ([FADE], [2], GEOTIFF, RGB),
        ([ALPHA], [2], GEOTIFF, SHOWN),
        ([INFRARED, ALPHA], [0, 2], GEOTIFF, SHOWN),
        ([INFRARED, ALPHA], [2, 2], GEOTIFF, SHOWN),
        ([INFRARED, ALPHA | 255], [0, 2], GEOTIFF, RGB),
        ([INFRARED] * 2, [0, 0], GEOTIFF, RGB),
        ([INFRARED] * 2, [2, 0], GEOTIFF, RGB),
        ([INFRARED] * 5, [0] * 5, GEOTIFF, RGB),
    ],
)
def test_a_measured_band_is_no_alpha(tmp_path, depth, planar, extras, tags, options, expected):
    samples = depth(np.dstack([RGB, *extras]))
    samples = samples if planar == "contig" else samples.transpose(2, 0, 1)
    layout = dict(photometric="rgb", planarconfig=planar, extrasamples=tags)
    tifffile.imwrite(tmp_path / "a.tif", samples, **layout, **options)
    assert_reads_as(tmp_path / "a.tif", expected)


@pytest.mark.parametrize("suffix", ["tif", "jp2"])
def test_infrared_in_a_compressed_file_is_told_from_a_fade(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.dstack([RGB, INFRARED])).save(path, compression="tiff_lzw")
    assert_reads_as(path, RGB)
    Image.fromarray(np.dstack([RGB, FADE])).save(path, compression="tiff_lzw")
    assert_reads_as(path, as_rgb(np.dstack([RGB, FADE])))


def test_four_grey_bands_are_named_though_one_is_tagged_as_alpha(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.dstack([RGB, INFRARED]), **BANDS, extrasamples=[0, 0, 2]
    )
    with pytest.raises(InputError, match="of 4 bands"):
        read_image(tmp_path / "a.tif")
