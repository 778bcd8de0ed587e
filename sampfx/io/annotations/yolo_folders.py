"""A folder of YOLO labels, polygons or boxes, read as COCO annotations."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.io.annotations.class_names import find_class_list, read_class_list
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.annotations.outlines import polygon_area
from sampfx.io.images import PathLike, read_image
from sampfx.io.images.search import find_images
from sampfx.io.ledger import Ledger
from sampfx.io.text_files import read_text

# Shares by which Ultralytics, too, lets a point lie outside its image.
MARGIN = 0.01


def read_yolo_folder(
    folder: PathLike, images: PathLike | None = None, classes: Sequence[str] = ()
) -> Conversion:
    """Each `images/NAME.jpg` has `labels/NAME.txt`, or `NAME.txt` beside it, or shows no object.

    Args:
        images: A part of the photographs, such as `images/val`. By default all in `folder`.
        classes: The names of class 0, 1, ... By default those of `data.yaml` or `classes.txt`, or
            else the numbers. Category ids are the numbers plus 1, as in COCO.
    """
    found = Conversion(root := Path(os.path.abspath(folder)))
    # A search passes over what sampfx has written, which includes the photographs of an export.
    is_export = root / "data.yaml" in Ledger(root).notes
    photographs = find_images([images or (root / "images" if is_export else root)])
    # Other pictures, such as the plots of a training, are not part of the data set.
    photographs = [
        p for p in photographs if "images" in p.parts[len(root.parts) - 1 :]
    ] or photographs
    names = dict(enumerate(classes))
    if listed := find_class_list(root):
        found.inputs.append(listed)
        names = names or read_class_list(listed)
    labelled: dict[Path, Path] = {}
    for path in photographs:
        if (other := labelled.setdefault(_label_file(path), path)) != path:
            raise InputError(f"{other} and {path} would have the same label file; rename one")
    for parent in sorted({file.parent for file in labelled if file.parent != root}):
        strays = set(parent.glob("[!.]*.txt")) - set(labelled) - {parent / "classes.txt"}
        if strays := {file for file in strays if read_text(file).lstrip()[:1].isdigit()}:
            raise InputError(f"{min(strays)}: no photograph has this label file's name")
    for file, path in labelled.items():
        size = read_image(path).shape[:2]
        found.inputs += [file] if file.exists() else []
        found.add(path, size, _objects(file, size, names) if file.exists() else ())
    numbers = {item["category_id"]: str(item["category_id"] - 1) for item in found.objects}
    found.categories = numbers | {number + 1: name for number, name in names.items()}
    return found


def _label_file(image: Path) -> Path:
    """By Ultralytics' rule, the last folder called `images` becomes `labels`."""
    beside = image.with_suffix(".txt")
    for parent in image.parents:
        if parent.name == "images" and parent.with_name("labels").is_dir():
            return parent.with_name("labels") / beside.relative_to(parent)
    return beside


def _objects(file: Path, size: tuple[int, ...], names: dict[int, str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_text(file).splitlines(), 1):
        try:
            if line.strip():
                yield _object(line, size, names)
        except InputError as error:
            raise InputError(f"{file}, line {number}: {error}") from None


def _object(line: str, size: tuple[int, ...], names: dict[int, str]) -> dict[str, Any]:
    try:
        label, *values = map(float, line.split())
    except ValueError:
        raise InputError(f"expected numbers between spaces; got {line!r:.60}") from None
    if not (label.is_integer() and label >= 0) or (names and label not in names):
        raise InputError(f"{label:g} is not the number of a{' listed' * bool(names)} class")
    if len(values) % 2:  # predictions end with their confidence
        *values, score = values
        if not 0 <= score <= 1:
            raise InputError(f"it ends with {score:g}, which is no confidence from 0 to 1")
    if len(values) < 4:
        raise InputError("the class must be followed by a box, or by the x y pairs of a polygon")
    shares = np.reshape(values, (-1, 2))
    if not ((shares >= -MARGIN) & (shares <= 1 + MARGIN)).all():
        raise InputError("coordinates must be shares of the image's sides, from 0 to 1")
    is_box = len(shares) == 2
    if is_box:
        shares = shares[0] + np.outer([-0.5, 0.5], shares[1])
    points = (shares.clip(0, 1) * size[::-1]).round(3)
    corner, sides = points.min(axis=0), np.ptp(points, axis=0).round(3)
    return {
        "category_id": int(label) + 1,
        "bbox": [*corner.tolist(), *sides.tolist()],
        "area": float(sides.prod()) if is_box else polygon_area(points.ravel()),
        "segmentation": [] if is_box else [points.ravel().tolist()],
    }
