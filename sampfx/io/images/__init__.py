"""The one door for photographs: whatever comes in leaves as upright RGB uint8 (H, W, 3)."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Protocol

import numpy as np
from PIL import Image, UnidentifiedImageError

from sampfx.errors import InputError
from sampfx.io.images.decoding import FORMATS, decode_file, decode_picture
from sampfx.io.images.pixels import to_colours, to_rgb
from sampfx.io.limits import MAX_IMAGE_GB, MAX_PIXELS, check_byte_count, open_within


class Tensor(Protocol):
    """A `torch.Tensor`, named without importing torch."""

    def detach(self) -> Any: ...


PathLike = str | os.PathLike
Encoded = bytes | bytearray | memoryview | IO[bytes]
ImageLike = PathLike | Encoded | Image.Image | np.ndarray | Tensor

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
SUFFIXES |= {".ppm", ".pgm", ".jpe", ".mpo", ".jp2", ".j2k", ".avif"}
# Not decoded, but photographs all the same: they are named rather than passed over.
SUFFIXES |= {".heic", ".heif"}


def read_image(path: PathLike, size: tuple[int, int] | None = None) -> np.ndarray:
    """Decode a file as a viewer shows it: upright, at full contrast, on a ground if it has alpha.

    Args:
        path: A file in one of `FORMATS`, within the `limits`.
        size: The (height, width) that annotations give for it, or (0, 0) if they give none.
            Another one is an error.

    Returns:
        (H, W, 3) RGB uint8.
    """
    with naming_errors(path):
        pixels = to_rgb(read_samples(path), any_range=True)
    height, width = pixels.shape[:2]
    if size is not None and any(size) and (height, width) != tuple(size):
        turned = " (were they made without its EXIF rotation?)" * ((width, height) == tuple(size))
        raise InputError(
            f"{path}: the upright image is {width}x{height}, "
            f"but the annotations say {size[1]}x{size[0]}{turned}"
        )
    return pixels


def read_strengths(path: PathLike) -> np.ndarray:
    """Read a map of measurements as (H, W) from 0 to 1, at the scale at which it was saved."""
    with naming_errors(path):
        samples = np.atleast_3d(read_samples(path))
    full = {"f": 1}.get(samples.dtype.kind, 255 if samples.itemsize == 1 else 65535)
    return (samples[..., : 3 if samples.shape[2] > 2 else 1].max(axis=2) / full).clip(0, 1)


def read_samples(path: PathLike) -> np.ndarray:
    """The (H, W) or (H, W, C) values that a file stores. Call it within `naming_errors`."""
    with open_within(path, MAX_IMAGE_GB) as file:
        return decode_file(file)


def as_rgb(image: ImageLike) -> np.ndarray:
    """Convert any image to contiguous, writable (H, W, 3) RGB uint8, as `read_image` does a file.

    Args:
        image: A path; the bytes of an image file, or such a file opened in binary mode; a PIL
            image; an array; or a tensor. An array is (H, W), or (H, W, C) with grey, grey and
            alpha, RGB or RGBA channels, and holds bool, integers or floats in [0, 1]. One that is
            right already is not copied. A tensor may also be (C, H, W) or (1, C, H, W).
    """
    return _converted(image, to_rgb)


def as_colours(image: ImageLike) -> np.ndarray:
    """The upright (H, W, 3) or (H, W, 1) values of any image, with their own type and range.

    `as_rgb` stretches the contrast of a 16-bit image, so its values would be no measurements.
    """
    return _converted(image, to_colours)


def _converted(image: ImageLike, convert: Callable[..., np.ndarray]) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        with naming_errors(image):
            return convert(read_samples(image), any_range=True)
    if isinstance(image, Image.Image):
        with naming_errors(getattr(image, "filename", None) or "the PIL image"):  # it decodes now
            return convert(decode_picture(image), any_range=True)
    if isinstance(image, bytes | bytearray | memoryview) or hasattr(image, "read"):
        with naming_errors(getattr(image, "name", None) or "the encoded image"):
            return convert(decode_file(io.BytesIO(_content(image))), any_range=True)
    # Whoever has a tensor has imported torch.
    if (torch := sys.modules.get("torch")) and isinstance(image, torch.Tensor):
        image = _channels_last(image)
    if isinstance(image, np.ndarray):
        return convert(image)
    raise InputError(
        "an image is a path, bytes, a binary file, a PIL image, an array or a tensor; "
        f"got {type(image).__name__}"
    )


def _content(encoded: Any) -> bytes:
    if isinstance(encoded, io.TextIOBase):
        raise InputError("it is open as text; open it with the mode 'rb'")
    content = encoded.read() if hasattr(encoded, "read") else encoded
    if not len(content):
        raise InputError("it is empty, or has been read to its end already")
    check_byte_count(len(content), MAX_IMAGE_GB)
    return content


def _channels_last(tensor: Any) -> np.ndarray:
    tensor = tensor.detach().cpu()
    array = (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # no bfloat16
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    return array.transpose(1, 2, 0) if array.ndim == 3 and len(array) <= 4 else array


@contextmanager
def naming_errors(path: PathLike) -> Iterator[None]:
    """Make whatever a decoder raises for a damaged file an `InputError` that names the file."""
    try:
        yield
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image in one of {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: more than {MAX_PIXELS // 10**6} megapixels") from None
    except MemoryError:
        raise InputError(f"{path}: too large for the memory that is free") from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{path}: {' '.join(reason.split())}") from None
