"""The one door for label maps: PNG, TIFF, CSV and the .mat files of BSDS500."""

import os
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from sampfx.errors import InputError
from sampfx.io.atomic import Create, atomic_file
from sampfx.io.decoding import decode_tiff
from sampfx.io.images import PathLike, naming_errors
from sampfx.io.ledger import check_finished
from sampfx.io.limits import MAX_LABEL_MAP_GB, check_size, open_within

SUFFIXES = (".png", ".csv", ".mat", ".tif", ".tiff")
PNG_LABELS = 2**16


def read_label_maps(path: PathLike) -> list[np.ndarray]:
    """Read the (H, W) int32 maps of one file: one, or one for each annotator of a .mat file.

    A PNG or TIFF holds grey values or palette indices, or gives each region a colour. A CSV file
    holds a line of comma-separated numbers for each row of pixels; negative ones mean unknown.
    """
    readers = {".png": _read_png, ".csv": _read_csv, ".mat": _read_bsds}
    readers |= {".tif": _read_tiff, ".tiff": _read_tiff}
    reader = readers.get(Path(path).suffix.lower())
    if reader is None:
        raise InputError(f"{path}: a label map is one of {', '.join(SUFFIXES)}")
    with naming_errors(path), open_within(path, MAX_LABEL_MAP_GB) as file:
        maps = reader(file)
        for labels in maps:
            if labels.ndim != 2 or labels.shape != maps[0].shape:
                raise InputError(f"expected (H, W) label maps of one size, got {labels.shape}")
            check_size(*labels.shape)
            if not -(2**31) <= float(labels.min()) <= float(labels.max()) < 2**31:
                raise InputError("labels must be finite and below 2^31")
            if labels.dtype.kind == "f" and (labels % 1).any():
                raise InputError("labels must be whole numbers")
    return [labels.astype(np.int32) for labels in maps]


def write_label_map(labels: np.ndarray, path: PathLike, create: Create = atomic_file) -> None:
    """Write an (H, W) map as a 16-bit PNG."""
    if labels.min() < 0 or labels.max() >= PNG_LABELS:
        raise InputError(f"{path}: a 16-bit PNG holds labels from 0 to {PNG_LABELS - 1}")
    with create(Path(path)) as file:
        Image.fromarray(labels.astype(np.uint16)).save(file, "PNG", compress_level=3)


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


def _read_png(file: BinaryIO) -> list[np.ndarray]:
    with PngImageFile(file) as picture:
        check_size(picture.height, picture.width)
        return [_as_labels(np.asarray(picture))]


def _read_tiff(file: BinaryIO) -> list[np.ndarray]:
    if (samples := decode_tiff(file)) is None:
        with Image.open(file, formats=["TIFF"]) as picture:
            samples = np.asarray(picture)
    if samples.ndim == 3 and samples.shape[2] > 2 and samples.itemsize > 1:
        raise InputError("a label map has one band, or colours of 8 bits")
    return [_as_labels(samples)]


def _as_labels(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    colours = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    return colours @ 256 ** np.arange(colours.shape[2], dtype=np.int32)


def _read_csv(file: BinaryIO) -> list[np.ndarray]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # an empty file is refused by its shape
        # With numpy's "#" for comments, a spreadsheet's #N/A would silently take its row away.
        layout: dict = {"delimiter": ",", "quotechar": '"', "comments": None}
        return [np.loadtxt(file.name, ndmin=2, encoding="utf-8-sig", **layout)]


def _read_bsds(file: BinaryIO) -> list[np.ndarray]:
    from scipy.io import loadmat  # slow to import

    cells = loadmat(file, variable_names=["groundTruth"]).get("groundTruth")
    if cells is None or not cells.size:
        raise InputError("it has no 'groundTruth', as the files of BSDS500 do")
    return [cell["Segmentation"][0, 0] for cell in cells.ravel()]
