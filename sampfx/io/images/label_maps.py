"""The one door for label maps: PNG, TIFF, CSV and the .mat files of BSDS500."""

import os
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngImageFile
from tifffile import PHOTOMETRIC

from sampfx.errors import InputError
from sampfx.io.atomic import Create, atomic_file
from sampfx.io.images import PathLike, naming_errors
from sampfx.io.images.decoding import decode_tiff
from sampfx.io.images.label_colours import OPAQUE_BLACK, as_labels, ground_pixels
from sampfx.io.ledger import check_finished
from sampfx.io.limits import MAX_LABEL_MAP_GB, check_size, open_within
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

SUFFIXES = (".png", ".csv", ".mat", ".tif", ".tiff")
PNG_LABELS = 2**16


class _RawMap(NamedTuple):
    """A map as its file holds it: (H, W) or (H, W, C) samples, and any (N, 4) RGBA palette."""

    samples: np.ndarray
    palette: np.ndarray | None = None


def read_label_maps(path: PathLike) -> list[np.ndarray]:
    """Read the (H, W) int32 maps of one file: one, or one for each annotator of a .mat file.

    A PNG or TIFF holds grey values or palette indices, or gives each region a colour. Labels are
    the stored values, however a viewer shows them. A CSV file holds a line of comma-separated
    numbers for each row of pixels; negative ones mean unknown.
    """
    return [labels for labels, _ in _read(path)]


def read_instance_map(path: PathLike) -> np.ndarray:
    """Read a map of objects as `read_label_maps` does, but with 0 on its `ground_pixels` alone."""
    labels, stored = _read(path)[0]
    ground = ground_pixels(*stored)
    labels[(labels == 0) & ~ground] = OPAQUE_BLACK
    labels[ground] = 0
    return labels


def _read(path: PathLike) -> list[tuple[np.ndarray, _RawMap]]:
    readers = {".png": _read_png, ".csv": _read_csv, ".mat": _read_bsds}
    readers |= {".tif": _read_tiff, ".tiff": _read_tiff}
    reader = readers.get(Path(path).suffix.lower())
    if reader is None:
        raise InputError(f"{path}: a label map is one of {', '.join(SUFFIXES)}")
    with naming_errors(path), open_within(path, MAX_LABEL_MAP_GB) as file:
        maps = [(as_labels(stored.samples), stored) for stored in reader(file)]
        for labels, _ in maps:
            if labels.ndim != 2 or labels.shape != maps[0][0].shape:
                raise InputError(f"expected (H, W) label maps of one size, got {labels.shape}")
            check_size(*labels.shape)
            if not -(2**31) <= float(labels.min()) <= float(labels.max()) < 2**31:
                raise InputError("labels must be finite and below 2^31")
            if labels.dtype.kind == "f" and (labels % 1).any():
                raise InputError("labels must be whole numbers")
    return [(labels.astype(np.int32), stored) for labels, stored in maps]


def write_label_map(labels: np.ndarray, path: PathLike, create: Create = atomic_file) -> None:
    """Write an (H, W) map as a 16-bit PNG."""
    if labels.min() < 0 or labels.max() >= PNG_LABELS:
        raise InputError(f"{path}: a 16-bit PNG holds labels from 0 to {PNG_LABELS - 1}")
    with create(Path(path)) as file:
        Image.fromarray(labels.astype(np.uint16)).save(file, "PNG", compress_level=3)


def write_instance_map(labels: np.ndarray, file: BinaryIO) -> None:
    """Write an (H, W) map of objects as a TIFF of 16 bits, or of 32 if its labels need them."""
    stored = labels.astype(np.uint16 if labels.max() < PNG_LABELS else np.uint32)
    # ImageJ reads deflate, but no tiles.
    tifffile.imwrite(file, stored, photometric="minisblack", compression="zlib", metadata=None)


def paint_labels(masks: CompactMasks) -> np.ndarray:
    """(H, W) int32: n + 1 on mask n, and 0 elsewhere. A shared pixel goes to the first."""
    labels = np.zeros((masks.height, masks.width), np.int32)
    for number, (window, inside) in enumerate(patches(masks), 1):
        labels[window][inside & (labels[window] == 0)] = number
    return labels


def find_map(folder: PathLike, image: PathLike, suffixes: tuple[str, ...] = SUFFIXES) -> Path:
    """The file in a folder that belongs to an image: `a.jpg.png` or `a.png` for `a.jpg`.

    The folder may repeat the image's parent folders; the match that repeats most of them wins.
    """
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: no such folder")
    check_finished(folder, "superpixels")
    image = Path(os.path.abspath(image))
    for depth in range(1, len(image.parts)):
        parent = Path(folder, *image.parts[depth:-1])
        for name in (image.name, image.stem):
            for suffix in (*suffixes, *map(str.upper, suffixes)):
                file = parent / (name + suffix)
                if file.is_file() and file.resolve() != image.resolve():
                    return file
    raise InputError(f"{folder}: no {image.stem}{' or '.join(suffixes)} for the image {image}")


def _read_png(file: BinaryIO) -> list[_RawMap]:
    with PngImageFile(file) as picture:
        check_size(picture.height, picture.width)
        return [_RawMap(np.asarray(picture), _palette(picture))]


def _read_tiff(file: BinaryIO) -> list[_RawMap]:
    if (samples := decode_tiff(file, as_stored=True)) is not None:
        if samples.shape[2] > 2 and samples.itemsize > 1:
            raise InputError("a label map has one band, or colours of 8 bits")
        return [_RawMap(samples)]
    with Image.open(file, formats=["TIFF"]) as picture:
        samples = np.asarray(picture)
        # ImageJ saves an inverting table as "0 is white", and Pillow then inverts the values.
        is_inverted = picture.getexif().get(Tag.PhotometricInterpretation) == PHOTOMETRIC.MINISWHITE
        return [_RawMap(~samples if is_inverted else samples, _palette(picture))]


def _palette(picture: Image.Image) -> np.ndarray | None:
    if picture.mode != "P":
        return None
    indices = picture.crop((0, 0, 256, 1))  # which keeps the palette and its transparency
    indices.frombytes(bytes(range(256)))
    return np.asarray(indices.convert("RGBA"))[0]


def _read_csv(file: BinaryIO) -> list[_RawMap]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # an empty file is refused by its shape
        # With numpy's "#" for comments, a spreadsheet's #N/A would silently take its row away.
        layout: dict = {"delimiter": ",", "quotechar": '"', "comments": None}
        return [_RawMap(np.loadtxt(file.name, ndmin=2, encoding="utf-8-sig", **layout))]


def _read_bsds(file: BinaryIO) -> list[_RawMap]:
    from scipy.io import loadmat  # slow to import

    cells = loadmat(file, variable_names=["groundTruth"]).get("groundTruth")
    if cells is None or not cells.size:
        raise InputError("it has no 'groundTruth', as the files of BSDS500 do")
    return [_RawMap(cell["Segmentation"][0, 0]) for cell in cells.ravel()]
