"""The one door for COCO and LVIS annotation files. Every category counts as an object."""

import json
import logging
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pycocotools import mask as coco_mask

from sampfx.errors import InputError
from sampfx.io.annotations.checks import check_crowds, check_outlines, mend_areas
from sampfx.io.annotations.fields import (
    Id,
    box_corners,
    category_name,
    outlines_box,
    read_attributes,
    read_box,
    read_id,
    read_number,
    read_records,
    read_rle,
    read_rotation,
    read_whole_number,
    rotated_box,
)
from sampfx.io.annotations.outlines import Segmentation, read_polygons, to_rle
from sampfx.io.annotations.records import AnnotatedImage, AnnotatedObject, Annotations
from sampfx.io.images import PathLike
from sampfx.io.limits import MAX_ANNOTATIONS_GB, MAX_RESULTS_GB, check_size
from sampfx.io.text_files import map_json, starts_an_object

logger = logging.getLogger(__name__)

Shapes = Literal["masks", "boxes", "none"]
CrowdsAs = Literal["objects", "crowds"] | None


def read_annotations(
    path: PathLike, shapes: Shapes = "masks", crowds_as: CrowdsAs = None
) -> Annotations:
    """Read and check a COCO or LVIS file. What has to be left out is counted in the log.

    Args:
        path: The JSON file.
        shapes: "masks" takes each object's `segmentation`, "boxes" fills its `bbox` instead, and
            "none" reads the list of images alone.
        crowds_as: What `iscrowd=1` marks: "objects", or "crowds", which are neither objects nor
            background. By default crowds, and an error unless they are as rare as in COCO.
    """
    if shapes not in ("masks", "boxes", "none"):
        raise InputError(f"shapes is 'masks', 'boxes' or 'none'; got {shapes!r}")
    if crowds_as not in (None, "objects", "crowds"):
        raise InputError(f"crowds_as is 'objects' or 'crowds'; got {crowds_as!r}")
    content = load_annotation_file(path)
    try:
        listed = read_records(content, "categories") if content.get("categories") else []
        categories = {read_id(item, "id"): category_name(item) for item in listed}
        annotations = Annotations(
            Path(path), _read_images(read_records(content, "images")), categories
        )
        if shapes != "none":
            records = read_records(content, "annotations")
            left_out = _attach_objects(records, annotations, shapes, crowds_as)
            check_outlines(annotations)
            if shapes == "masks":
                mend_areas(annotations)
            for what, count in left_out.items():
                logger.warning("%s: left out %d %s", path, count, what)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return annotations


def is_annotation_file(path: Path) -> bool:
    """Tell annotations from results, which are a list or a folder."""
    return not path.is_dir() and starts_an_object(map_json(path, MAX_RESULTS_GB))


def load_annotation_file(path: PathLike) -> dict:
    """The file's JSON as it is, unchecked."""
    text = map_json(path, MAX_ANNOTATIONS_GB)
    if not starts_an_object(text):  # before gigabytes of results, or of a video, are loaded
        raise InputError(f"{path}: not a COCO or LVIS annotation file: it does not start with {{")
    try:
        return json.loads(str(text, "utf-8"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def _read_images(records: list[dict]) -> list[AnnotatedImage]:
    images: dict[Id, AnnotatedImage] = {}
    for position, record in enumerate(records):
        try:
            image = _read_image(record)
            if image.id in images:
                raise InputError("an earlier image has the same id")
        except InputError as error:
            raise InputError(f"images[{position}] (id {record.get('id')!r}): {error}") from None
        images[image.id] = image
    return list(images.values())


def _read_image(record: dict) -> AnnotatedImage:
    # Label Studio learns an image's size only when something is drawn on it.
    height, width = (read_whole_number(record.get(key) or 0, key) for key in ("height", "width"))
    if height and width:
        check_size(height, width)
    else:
        height = width = 0
    name = record.get("file_name") or "/".join(str(record.get("coco_url") or "").split("/")[-2:])
    if not name or not isinstance(name, str):
        raise InputError("it needs a 'file_name' or a 'coco_url'")
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", name):  # other surrogates stand for bytes
        raise InputError(f"no file can have the name {name!a}")
    return AnnotatedImage(read_id(record, "id"), name.replace("\\", "/"), height, width)


def _attach_objects(
    records: list[dict], annotations: Annotations, shapes: Shapes, crowds_as: CrowdsAs
) -> Counter[str]:
    """Give each image its objects, and count what is left out by its description."""
    left_out: Counter[str] = Counter()
    brushed = 0
    for position, record in enumerate(records):
        try:
            image = annotations.find(read_id(record, "image_id"))
            if image is None:
                left_out["annotations of images that the file does not list"] += 1
            elif item := _read_object(record, position, image, shapes, left_out):
                image.objects.append(replace(item, crowd=False) if crowds_as == "objects" else item)
                brushed += item.crowd and "occluded" in read_attributes(record)
            else:
                left_out[f"annotations without a {'bbox' if shapes == 'boxes' else 'mask'}"] += 1
        except InputError as error:
            which = f"id {record.get('id')!r}, image {record.get('image_id')!r}"
            raise InputError(f"annotations[{position}] ({which}): {error}") from None
    if not any(image.objects for image in annotations.images):
        reasons = ", ".join(f"{count} {what}" for what, count in left_out.items())
        raise InputError(f"no object is left after dropping {reasons}")
    if crowds_as is None:
        check_crowds(annotations, brushed)
    return left_out


def _read_object(
    record: dict, position: int, image: AnnotatedImage, shapes: Shapes, left_out: Counter[str]
) -> AnnotatedObject | None:
    box = read_box(record["bbox"]) if record.get("bbox") else None
    area = read_number(record.get("area") or 0, "area")
    given = record.get("segmentation")
    degrees = read_rotation(record)
    # An outline of its own is where the object is; only a box is stored before its rotation.
    if box and degrees % 180 and ((not given and shapes == "boxes") or outlines_box(given, box)):
        given, box = rotated_box(box, degrees, image.height, image.width)
    elif shapes == "boxes":
        given = box and [box_corners(box)]
    elif box and max(box) < 2 and any(value % 1 for value in box):  # shares of the image's sides
        box = None
    if not given:
        return None
    if not image.height:
        raise InputError(f"its image {image.file_name} needs a `height` and a `width`")
    segmentation: Segmentation
    if isinstance(given, dict):
        segmentation = read_rle(given, image.height, image.width)
    else:
        segmentation = read_polygons(given, image.height, image.width, left_out)
    if not segmentation:
        return None
    if box is None or area <= 0:  # converters write zeros for what they have not computed
        rle: Any = to_rle(segmentation, image.height, image.width)
        box = box or read_box(coco_mask.toBbox(rle).tolist()) or (0.0, 0.0, 0.0, 0.0)
        area = area if area > 0 else float(coco_mask.area(rle))
    crowd = bool(read_number(record.get("iscrowd") or 0, "iscrowd"))
    category = None if record.get("category_id") is None else read_id(record, "category_id")
    return AnnotatedObject(segmentation, box, area, crowd, record.get("id"), category, position)
