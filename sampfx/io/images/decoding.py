"""From an image file to its upright samples, with all their bits, bands and alpha.

Pillow decodes what it can represent. It has no mode for colour of more than 8 bits, nor for the
bands of a TIFF, and drops the rest without an error. OpenCV and tifffile decode those.

Samples are (H, W) or (H, W, C), as `pixels.to_rgb` takes them.
"""

from importlib.util import find_spec
from typing import IO, Any

import numpy as np
import tifffile
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from sampfx.errors import InputError
from sampfx.io.limits import MAX_PIXELS, check_size

FORMATS: tuple[str, ...] = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000")
FORMATS += ("AVIF",) if find_spec("PIL._avif") else ()
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# What tifffile's letters for the axes of a stack mean.
AXES = {"C": "channels", "S": "bands", "Z": "slices", "T": "frames"}

# Those of GeoTIFF, and GDAL's own.
GEO_TAGS = {33550, 33922, 34264, 34735, 42112, 42113}

# Pillow's own, lower limit has no setting per call.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS + 1)


def decode_file(file: IO[bytes]) -> np.ndarray:
    """Decode a file that can seek. Of an animation that is the first frame."""
    if file.read(4) in TIFF_STARTS and (samples := decode_tiff(file)) is not None:
        return samples
    with Image.open(file, formats=FORMATS) as picture:
        return _without_fourth_band(picture, in_place=True)


def decode_picture(picture: Image.Image) -> np.ndarray:
    """Decode a caller's picture at the frame that it is on, and leave it as it is."""
    if picture.format == "TIFF":
        tags, file = getattr(picture, "tag_v2", {}), _undecoded(picture)
        if file and (samples := decode_tiff(file, picture.tell())) is not None:
            return samples
        if len(picture.getbands()) == 1 < (bands := tags.get(Tag.SamplesPerPixel, 1)):
            raise InputError(f"Pillow has loaded one of its {bands} bands; give the path instead")
    return _without_fourth_band(picture, in_place=False)


def _without_fourth_band(picture: Image.Image, in_place: bool) -> np.ndarray:
    """Decode by Pillow, which calls any fourth band alpha. Survey images come in two formats."""
    tags = getattr(picture, "tag_v2", {})
    may_be_band = picture.format in ("TIFF", "JPEG2000") and picture.mode == "RGBA"
    may_be_band &= EXTRASAMPLE.ASSOCALPHA not in tags.get(Tag.ExtraSamples, ())
    is_survey, samples = not GEO_TAGS.isdisjoint(tags), _from_pillow(picture, in_place)
    if may_be_band and not _is_transparency(samples[..., -1], is_survey):
        return samples[..., :3]
    return samples


def _is_transparency(band: np.ndarray, is_survey: bool) -> bool:
    """Tell alpha from a measurement such as infrared, which GDAL and tifffile tag as alpha too.

    Most of what alpha shows is opaque. Only a drawing fades, all the way from opaque to nothing.
    """
    # A picture of 12 bits may call 4095 opaque, or 65535.
    opaque = 255 if band.dtype == np.uint8 else np.nanmax(band)
    full, shown = np.count_nonzero(band == opaque), np.count_nonzero(band > 0)
    hides = shown < band.size
    if band.dtype != np.uint8 and not hides:
        return full == shown  # its greatest value need not mean opaque
    is_fade = hides and full > 0 and band.dtype == np.uint8 and not is_survey
    return bool(is_fade or 2 * full > shown)


def _undecoded(picture: Any) -> IO[bytes] | None:
    """The file of a picture whose pixels are not loaded, and so cannot have been changed."""
    return picture.fp if getattr(picture, "tile", None) else None


def _from_pillow(picture: Image.Image, in_place: bool) -> np.ndarray:
    check_size(picture.height, picture.width)
    if (file := _undecoded(picture)) and _has_deep_colour(picture):
        file.seek(0)
        samples = _from_opencv(content := file.read())[0]
        if picture.format != "PNG" or b"eXIf" not in content:  # asking would load the picture
            return samples
        with Image.open(file, formats=FORMATS) as twin:
            return _upright(samples, twin.getexif().get(Tag.Orientation, 1))
    if in_place:  # spares a copy of a picture that is not the caller's
        ImageOps.exif_transpose(picture, in_place=True)
    else:
        picture = ImageOps.exif_transpose(picture)
    key = picture.info.get("transparency")
    if picture.mode.startswith(("I", "F")):  # Pillow's conversion would clip these at 255
        grey = np.asarray(picture)
        return grey if key is None else np.dstack([grey, grey != key])
    return np.asarray(picture if picture.mode == "RGB" and key is None else picture.convert("RGBA"))


def _has_deep_colour(picture: Any) -> bool:
    if picture.mode not in ("LA", "RGB", "RGBA"):
        return False
    layout = picture.tile[0][3]
    if picture.format == "PNG":
        return ";16" in layout
    if picture.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return picture.format == "JPEG2000" and picture.mode != "LA"  # Pillow does not tell its depth


def _from_opencv(content: bytes, pages: int = 1) -> list[np.ndarray]:
    import cv2  # slow to import

    data = np.frombuffer(content, np.uint8)
    done, found = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=(0, pages))
    if not done or len(found) < pages:
        raise InputError("it is truncated or damaged")
    return [page if page.ndim == 2 else page[..., [2, 1, 0, 3][: page.shape[2]]] for page in found]


def _upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    rows, columns = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return samples[:: -1 if rows else 1, :: -1 if columns else 1]


def decode_tiff(
    file: IO[bytes], frame: int | None = None, as_stored: bool = False
) -> np.ndarray | None:
    """The samples of a TIFF, or None for an ordinary one, which Pillow reads in any compression.

    Args:
        frame: The page to take from a stack. Without one, a stack is an error.
        as_stored: Give the file's values, not those of the picture that a viewer makes of them.
    """
    file.seek(0)
    with tifffile.TiffFile(file, name="image.tif") as tiff:  # type: ignore[arg-type]
        if not tiff.pages:
            raise InputError("it is truncated or damaged")
        source = _one_picture(tiff, frame)
        page = source.keyframe
        check_size(page.imagelength, page.imagewidth)
        channels = source.size // page.size
        is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        is_rgb = page.photometric == PHOTOMETRIC.RGB
        bands, alphas = _bands(page, channels, is_grey)
        is_deep = page.bitspersample > 8 and (is_grey or is_rgb or as_stored)
        # Beyond RGB and alpha, Pillow reads only up to six interleaved bands.
        count, is_planar = page.samplesperpixel, page.planarconfig != 1
        is_beyond = is_rgb and count > 3 + (3 in alphas)
        is_banded = is_beyond and (is_planar or count > 6 or any(n > 3 for n in alphas))
        if not (is_deep or is_banded or channels > 1 or (is_grey and bands > 1)):
            return None
        is_survey = not GEO_TAGS.isdisjoint(page.tags.keys())
        if _tifffile_decodes(page):
            planes = np.moveaxis(source.asarray(), [*map(source.axes.index, "YX")], (0, 1))
            planes = planes.reshape(*planes.shape[:2], -1)
            samples = _upright(planes, page.tags.valueof("Orientation", 1))
        elif count == 1 or (is_rgb and count <= 4 and not is_planar):
            file.seek(0)
            samples = np.dstack(_from_opencv(file.read(), (frame or 0) + channels)[-channels:])
        else:
            layout = f"{count} bands of {page.bitspersample} bits"
            raise InputError(
                f"a TIFF of {layout} in {tifffile.COMPRESSION(page.compression).name} compression "
                "cannot be read; save it with deflate, or install imagecodecs"
            )
    if as_stored:
        return samples[..., [*range(min(bands, samples.shape[2])), *alphas[-1:]]]
    is_premultiplied = EXTRASAMPLE.ASSOCALPHA in page.extrasamples
    true = [n for n in alphas if is_premultiplied or _is_transparency(samples[..., n], is_survey)]
    if is_grey and bands == 3 and alphas and not true:
        raise _unnamed_bands(4, "bands")
    colours, alpha, has_alpha = samples[..., :bands], samples[..., true[-1:]], bool(true)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = ~colours if colours.dtype.kind == "u" else -colours
    if has_alpha and is_premultiplied:
        straight = colours * (float(alpha.max()) / np.where(alpha > 0, alpha, 1))
        colours = straight.clip(None, alpha.max()).astype(samples.dtype)
    if bands == 2:  # as red and green
        colours = np.dstack([colours, np.full_like(colours[..., :1], np.nanmin(colours))])
    return np.dstack([colours, alpha]) if has_alpha else colours


def _one_picture(tiff: tifffile.TiffFile, frame: int | None) -> Any:
    """The page, or the series of pages that are one picture's channels."""
    first = tiff.pages.first
    if first.is_dng or (first.is_reduced and first.subifds):
        raise InputError("a camera's raw file cannot be read; develop it to JPEG, PNG or TIFF")
    main, *others = tiff.series
    stacked = {
        axis: count
        for axis, count in zip(main.axes, main.shape, strict=True)
        if axis not in "YXS" and count > 1
    }
    if set(stacked) == {"C"} and first.samplesperpixel == 1 and not frame:
        return main
    if frame is not None:
        return tiff.pages.get(frame, aspage=True)
    # Previews, the levels of a pyramid and masks are no pictures of their own.
    pages = [series.keyframe for series in others]
    more = sum(not (p.is_reduced or p.is_mask or 4 * p.size <= first.size) for p in pages)
    if stacked or more:
        layout = " by ".join(f"{n} {AXES.get(axis, 'pages')}" for axis, n in stacked.items())
        raise InputError(
            f"it is a TIFF stack of {layout or f'{more + 1} pages'}, not one picture; "
            "save each as a file, or a projection of them"
        )
    return first


def _bands(page: tifffile.TiffPage, channels: int, is_grey: bool) -> tuple[int, list[int]]:
    """The number of bands that make the picture, and the later ones that are tagged as alpha."""
    count, extra = page.samplesperpixel * channels, page.extrasamples
    if not is_grey and channels == 1:
        kinds = extra or [EXTRASAMPLE.UNASSALPHA]  # untagged, a fourth is alpha
        pairs = zip(range(3, count), kinds, strict=False)
        return 3, [n for n, kind in pairs if kind != EXTRASAMPLE.UNSPECIFIED]
    has_alpha = channels == 1 and bool(extra) and extra[-1] != EXTRASAMPLE.UNSPECIFIED
    if count - has_alpha > 3:
        raise _unnamed_bands(count - has_alpha, "bands" if channels == 1 else "channels")
    return count - has_alpha, [count - 1] * has_alpha


def _unnamed_bands(count: int, word: str) -> InputError:
    return InputError(
        f"it is a TIFF of {count} {word}, and does not say which are red, green and blue; "
        "save those three, or one"
    )


def _tifffile_decodes(page: tifffile.TiffPage) -> bool:
    """Without imagecodecs it lacks LZW, JPEG, the predictor for floats and packed samples."""
    is_plain = page.compression in (1, 8, 32773, 32946, 34925) and page.predictor in (1, 2)
    return (is_plain and page.bitspersample in (8, 16, 32, 64)) or bool(find_spec("imagecodecs"))
