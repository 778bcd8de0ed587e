"""Label maps in which each value but 0 is one object, read as COCO annotations."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from sampfx.errors import InputError
from sampfx.io.annotations.class_names import find_class_list, read_class_list
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.images import PathLike, read_image
from sampfx.io.images.label_maps import SUFFIXES, read_instance_map, read_label_maps
from sampfx.io.images.map_names import MAP_ENDING, is_by_product, photographs_by_key, stem_of
from sampfx.io.images.search import name_images
from sampfx.io.naming import natural_key
from sampfx.structures.masks import CompactMasks

Parts = Literal["split", "join"] | None

# The usual names of each folder. The last are PASCAL VOC's and CVAT's.
IMAGE_FOLDERS = ("images", "JPEGImages")
MAP_FOLDERS = ("masks", "labels", "instances", "SegmentationObject")
CLASS_FOLDERS = ("classes", "SegmentationClass")
# PASCAL VOC draws a band of this value around each object, in both maps.
VOID = 255


def read_instance_folder(
    folder: PathLike,
    images: PathLike | None = None,
    maps: PathLike | None = None,
    class_maps: PathLike | None = None,
    classes: Sequence[str] = (),
    parts: Parts = None,
) -> Conversion:
    """Each `images/NAME.jpg` has `masks/NAME.png`, or a `masks/CLASS/NAME.png` for some classes.

    Args:
        images: Like `maps` and `class_maps`, by default the subfolder of a usual name.
        class_maps: Maps of each pixel's class. An object has the class of most of its pixels.
        classes: The names of the values 1, 2, ... of `class_maps`; by default from a list in
            `folder`. Without class maps, the one name of all objects.
        parts: "split" makes an object of each connected part of a value, as binary masks need;
            "join" makes one. By default "join", but an error if the masks look binary.
    """
    found = Conversion(root := Path(os.path.abspath(folder)))
    images = images or _usual(root, IMAGE_FOLDERS) or root
    maps = Path(maps or _usual(root, MAP_FOLDERS) or root)
    class_maps = class_maps or _usual(root, CLASS_FOLDERS)
    named = name_images([images], exclude=maps)
    if os.path.samefile(images, maps):
        named = {name: path for name, path in named.items() if not MAP_ENDING.search(path.stem)}
    files = _maps_by_image(maps, named)
    named = {name: path for name, path in named.items() if name in files}
    class_files = _maps_by_image(Path(class_maps), named) if class_maps else {}
    names = _class_names(found, classes) if class_maps else {}
    if len(classes) > 1 and not class_maps:
        raise InputError(
            "several class names need class maps, which say what each object is: pass --class-maps"
        )
    ids = {name: key for key, name in enumerate(dict.fromkeys(names.values()), 1)}
    most_values, scattered = 0, None
    for name, path in named.items():
        size, records = read_image(path).shape[:2], []
        kinds = read_label_maps(class_files[name][0][0])[0] if class_files else None
        if kinds is not None:
            found.add_map(class_files[name][0][0], kinds.shape, path, size)
        for file, subfolder in files[name]:
            labels = read_instance_map(file)
            found.add_map(file, labels.shape, path, size)
            if kinds is not None and VOID not in names:
                labels[(kinds == VOID) & (labels == VOID)] = 0
            numbers = _numbered(labels, parts)
            most_values = max(most_values, int(numbers.max()))
            if numbers.max() == 1 and _numbered(labels, "split").max() > 1:
                scattered = scattered or file
            for window, mask in _patches(numbers):
                kind = subfolder or (classes[0] if classes else "object")
                if kinds is not None:
                    kind = _class_of(kinds[window][mask], names, class_files[name][0][0])
                records.append(_record(window, mask, size, ids.setdefault(kind, len(ids) + 1)))
        found.add(path, size, records)
    if parts is None and most_values == 1 and scattered:
        raise InputError(
            f"{scattered}: its separate regions have one value, and no map has two. Pass `--parts "
            "split` if each region is an object, or `--parts join` if together they are one"
        )
    found.categories = {key: name for name, key in ids.items()}
    return found


def instance_records(labels: np.ndarray) -> list[dict[str, Any]]:
    """One record of category 1 for each value but 0, whether or not its pixels are connected."""
    return [_record(*patch, labels.shape, 1) for patch in _patches(_numbered(labels, "join"))]


def _usual(root: Path, names: Sequence[str]) -> Path | None:
    return next((root / name for name in names if (root / name).is_dir()), None)


def _maps_by_image(folder: Path, named: dict[str, Path]) -> dict[str, list[tuple[Path, str]]]:
    """Each photograph's maps, with the name of the class folder that each lies in, if any.

    Cellpose's by-products are neither photographs nor maps, unless they pair up as such.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    by_key = photographs_by_key(named)
    photographs = set(named.values())
    found: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    for file in sorted(Path(os.path.abspath(folder)).rglob("[!.]*"), key=natural_key):
        if file.suffix.lower() not in SUFFIXES or file in photographs:
            continue
        stem = stem_of(own := Path(os.path.relpath(file, folder)).as_posix())
        subfolder, _, rest = stem.partition("/")
        keys = [
            (stem, ""),
            (MAP_ENDING.sub("", stem), ""),
            (rest, subfolder),
            (MAP_ENDING.sub("", rest), subfolder),
        ]
        if not (known := [(by_key[key], kind) for key, kind in keys if key in by_key]):
            # A CSV file is as likely a table of measurements.
            if file.suffix.lower() == ".csv" or is_by_product(own, by_key):
                continue
            raise InputError(f"{file}: no photograph has this label map's name")
        (name, *others), kind = known[0]
        if others:
            raise InputError(f"{file} may belong to {name} or to {others[0]}; rename one")
        if twins := [other for other, its in found[name] if its == kind]:
            raise InputError(f"{name} has two label maps: {twins[0]} and {file}")
        found[name].append((file, kind))
    if missing := [name for name in named if name not in found and not is_by_product(name, by_key)]:
        raise InputError(
            f"{folder}: {len(missing)} photographs have no label map, such as {missing[0]}; "
            "one without objects needs a map of zeros"
        )
    return found


def _class_names(found: Conversion, classes: Sequence[str]) -> dict[int, str]:
    if classes or not (listed := find_class_list(found.root)):
        return dict(enumerate(classes, 1))
    found.inputs.append(listed)
    names = read_class_list(listed)
    if names.get(0, "background").strip("_").lower() not in ("background", "bg", "unlabeled"):
        return {number + 1: name for number, name in names.items()}  # it starts with an object
    return {number: name for number, name in names.items() if number}


def _class_of(values: np.ndarray, names: dict[int, str], file: Path) -> str:
    present, counts = np.unique(values[values > 0], return_counts=True)
    if not len(present):
        raise InputError(f"{file}: an object lies wholly on the background of this class map")
    if (value := int(present[counts.argmax()])) not in names and names:
        raise InputError(f"{file}: the list of classes has no name for the value {value}")
    return names.get(value, str(value))


def _numbered(labels: np.ndarray, parts: Parts) -> np.ndarray:
    """(H, W) with the objects numbered from 1. Negative labels mean unknown, and become 0."""
    labels = labels.clip(0)
    if parts == "split":
        from skimage.measure import label  # slow to import

        return label(labels, connectivity=2)
    return np.searchsorted(np.union1d(labels, 0), labels)


def _patches(numbers: np.ndarray) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    for number, window in enumerate(ndimage.find_objects(numbers), 1):
        yield window, numbers[window] == number


def _record(
    window: tuple[slice, ...], mask: np.ndarray, size: tuple[int, ...], category: int
) -> dict[str, Any]:
    top, left, patch = window[0].start, window[1].start, CompactMasks.from_dense(mask[None])
    return {
        "category_id": category,
        "bbox": [left, top, patch.width, patch.height],
        "area": int(patch.areas[0]),
        "segmentation": patch.crop((-left, -top, size[1] - left, size[0] - top)).to_rles()[0],
    }
