"""How large an input may be. docs/inputs.md states these limits."""

import os
import stat
from typing import BinaryIO

from sampfx.errors import InputError

MAX_PIXELS = 200_000_000
MAX_SIDE = 1_000_000

# Gigabytes of one file. An uncompressed image at the limit, with 16-bit RGBA, has 1.6.
MAX_IMAGE_GB = 4
MAX_LABEL_MAP_GB = 1
# Those of LVIS' training set have 1.1, and a thousand proposals for each of its images about 60.
MAX_ANNOTATIONS_GB = 8
MAX_RESULTS_GB = 128

# pycocotools takes 80 bytes for each pixel of a polygon's outline, inside the image or not, and
# crashes where it cannot.
MAX_OUTLINE = 5_000_000


def check_size(height: int, width: int) -> None:
    """Refuse an image, or a map of one, that is empty or too large."""
    if min(height, width) < 1:
        raise InputError(f"an image cannot be {width}x{height} pixels")
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}x{height} is more than {MAX_PIXELS // 10**6} megapixels")
    if max(height, width) > MAX_SIDE:
        raise InputError(f"{width}x{height} has a side of more than {MAX_SIDE:,} pixels")


def open_within(path: str | os.PathLike, gigabytes: int) -> BinaryIO:
    """Open a regular file of at most this size. Opening a pipe would wait for its writer."""
    status = os.stat(path)
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        raise InputError("it is a pipe or a device, not a file")
    check_byte_count(status.st_size, gigabytes)
    return open(path, "rb")


def check_byte_count(count: int, gigabytes: int) -> None:
    if count > gigabytes * 10**9:
        raise InputError(f"its {count / 10**9:.1f} GB are more than the limit of {gigabytes} GB")
