"""A folder of labelme's JSON files, one for each photograph, read as COCO annotations."""

import base64
import io
import json
import logging
import math
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.annotations.fields import box_corners, is_labelme
from sampfx.io.annotations.outlines import Segmentation, read_polygons, to_rle
from sampfx.io.images import SUFFIXES, PathLike, naming_errors, read_image
from sampfx.io.images.map_names import stem_of
from sampfx.io.images.search import find_images
from sampfx.io.limits import MAX_ANNOTATIONS_GB, MAX_SIDE
from sampfx.io.naming import natural_key
from sampfx.io.text_files import map_json, starts_an_object
from sampfx.structures.masks import CompactMasks

logger = logging.getLogger(__name__)

Size = tuple[int, int]

WITHOUT_AREA = ("point", "points", "line", "linestrip")
# labelme's own labels. The first is drawn over an object to cut a hole into it.
BACKGROUND, IGNORED = "_background_", "__ignore__"


def read_labelme_folder(
    folder: PathLike, images: PathLike | None = None, classes: Sequence[str] = ()
) -> Conversion:
    """Each shape is an object, and so are all shapes that share a label and a `group_id`.

    A photograph without a JSON file has not been annotated, and is not listed.

    Args:
        images: The photographs' folder, if they are not where the files say, nor in `folder`.
        classes: Labels that get the ids 1, 2, ... Others follow in the order in which they occur.
    """
    found = Conversion(Path(os.path.abspath(folder)))
    ids = {name: key for key, name in enumerate(dict.fromkeys(classes), 1)}
    namesakes = defaultdict(list)
    for path in find_images([images]) if images else found.root.rglob("[!.]*"):
        if path.suffix.lower() in SUFFIXES:
            namesakes[stem_of(path.name)].append(path)
    left_out: Counter[str] = Counter()
    sources: dict[Path, Path] = {}
    for file, content in _files(found.root):
        with naming_errors(file):
            path = _photograph(file, content["imagePath"], namesakes)
            if (other := sources.setdefault(path, file)) != file:
                raise InputError(f"{other} annotates {path} too; remove one of them")
            stated = content.get("imageHeight") or 0, content.get("imageWidth") or 0
            size = read_image(path, stated).shape[:2]
            objects = list(_objects(content["shapes"], size, left_out))
        found.inputs.append(file)
        records = (o | {"category_id": ids.setdefault(label, len(ids) + 1)} for label, o in objects)
        found.add(path, size, records)
    for what, count in left_out.items():
        logger.warning("%s: left out %d %s", folder, count, what)
    found.categories = {key: name for name, key in ids.items()}
    return found


def holds_labelme_files(root: Path) -> bool:
    with suppress(InputError):
        return any(_files(root))
    return False


def _files(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """labelme's files below a folder, each with its content. Other JSON files are passed over."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    for file in sorted(root.rglob("[!.]*.[jJ][sS][oO][nN]"), key=natural_key):
        if any(part.startswith(".") for part in file.relative_to(root).parts):
            continue
        text = map_json(file, MAX_ANNOTATIONS_GB)
        with naming_errors(file):
            content = json.loads(str(text, "utf-8")) if starts_an_object(text) or not text else {}
        if is_labelme(content):
            yield file, content


def _photograph(file: Path, stated: str, namesakes: dict[str, list[Path]]) -> Path:
    """`imagePath` leads from the file to the photograph, on the machine where it was saved."""
    name = PurePosixPath(stated.replace("\\", "/"))
    meant = Path(os.path.normpath(file.parent / name))
    named = [path for path in namesakes.get(stem_of(name.name), []) if path.suffix == name.suffix]
    # A pair that was renamed or converted afterwards still has the old name inside.
    paired = namesakes.get(stem_of(file.name), [])
    beside = ([path for path in some if path.parent == file.parent] for some in (named, paired))
    for candidates in ([meant] * (meant in named), *beside, named, paired):
        if len(candidates) > 1:
            raise InputError(f"its photograph may be {candidates[0]} or {candidates[1]}")
        if candidates:
            return candidates[0]
    if not meant.is_file():
        raise InputError(f"its photograph {name} is missing; name its folder with --images")
    return meant


def _objects(
    shapes: list[dict[str, Any]], size: Size, left_out: Counter[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The label and the record of each object. It keeps its polygons if they say everything."""
    groups: dict[tuple, list[Segmentation]] = defaultdict(list)
    for position, shape in enumerate(shapes):
        if not (isinstance(shape, dict) and {"label", "points"} <= shape.keys()):
            raise InputError(f"shapes[{position}] needs a `label` and `points`")
        label, group = unicodedata.normalize("NFC", str(shape["label"])), shape.get("group_id")
        if shape.get("shape_type") in WITHOUT_AREA:
            left_out["points and lines, which have no area"] += 1
        elif label == IGNORED:
            left_out[f"shapes with the label {IGNORED}"] += 1
        else:
            with naming_errors(f"shapes[{position}]"):
                part = _segmentation(shape, size, left_out)
            if label == BACKGROUND:
                groups.update({key: _without(parts, part, size) for key, parts in groups.items()})
            else:
                groups[label, group, position if group is None else None].append(part)
    for (label, *_), parts in groups.items():
        mask = _union(parts, size)
        if not mask.areas[0]:
            left_out["shapes that cover no pixel"] += 1
            continue
        left, top, right, bottom = mask.boxes[0].tolist()
        record = {"bbox": [left, top, right - left, bottom - top], "area": int(mask.areas[0])}
        is_drawn = all(isinstance(part, list) for part in parts)
        polygons = [np.asarray(polygon).tolist() for part in parts if is_drawn for polygon in part]
        yield label, record | {"segmentation": polygons or mask.to_rles()[0]}


def _segmentation(shape: dict[str, Any], size: Size, left_out: Counter[str]) -> Segmentation:
    kind = shape.get("shape_type") or "polygon"
    points = np.array(shape["points"], np.float64).reshape(-1, 2)
    if kind == "mask":  # a PNG of the box whose corners are the points
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"]) as picture:
            patch = CompactMasks.from_dense(np.asarray(picture.convert("L"))[None] > 0)
        left, top = points.min(axis=0).astype(int).tolist()
        return patch.crop((-left, -top, size[1] - left, size[0] - top)).to_rles()[0]
    if kind == "rectangle":  # dragged in any direction
        points = np.array(box_corners((*points.min(axis=0), *points.max(axis=0))))
    elif kind == "circle":
        if len(points) != 2 or not math.dist(*points) <= MAX_SIDE:
            raise InputError("a circle needs two points: its centre and one point of its outline")
        points = _circle(*points)
    elif kind not in ("polygon", "oriented_rectangle", "rotation"):
        raise InputError(f"a shape of the type {kind!r} cannot be read")
    return read_polygons([points.round(3).ravel().tolist()], *size, left_out)


def _circle(centre: np.ndarray, on_outline: np.ndarray) -> np.ndarray:
    """(P, 2) corners, about one for each pixel of the outline."""
    radius = math.dist(centre, on_outline)
    angles = np.linspace(0, math.tau, 4 * math.ceil(math.tau * radius / 4), endpoint=False)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _union(parts: list[Segmentation], size: Size) -> CompactMasks:
    rle: Any = coco_mask.merge([to_rle(part, *size) for part in parts])  # type: ignore[misc]
    return CompactMasks.from_rles([rle], *size)


def _without(parts: list[Segmentation], hole: Segmentation, size: Size) -> list[Segmentation]:
    mask, cut = _union(parts, size), _union([hole], size)
    if not mask.iou(cut).any():
        return parts
    return [*CompactMasks.from_dense(mask.to_dense() & ~cut.to_dense()).to_rles()]
