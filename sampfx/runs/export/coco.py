"""A COCO annotation file: a new one, or the one whose outlines were refined."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.matches import ImageProposals
from sampfx.io.annotations import AnnotatedImage, load_annotation_file
from sampfx.io.annotations.fields import read_box, read_rle
from sampfx.io.annotations.outlines import read_polygons, to_rle
from sampfx.io.annotations.writing import coco_annotations
from sampfx.io.atomic import atomic_file
from sampfx.runs.export.catalogue import as_id
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.output_folder import claim_file
from sampfx.structures.masks import CompactMasks


def write_coco(job: Job, path: Path, rle: bool) -> ExportSummary:
    claim_file(path, job.inputs, job.overwrite)
    return (_write_refined if job.catalogue.refined else _write_new)(job, path, rle)


def _write_new(job: Job, path: Path, rle: bool) -> ExportSummary:
    def texts(found: ImageProposals) -> tuple[AnnotatedImage, list[str]]:
        records = _annotations(found, rle)  # which are far larger than their texts
        return found.image, [json.dumps(item, separators=(",", ":")) for item in records]

    values, count = job.convert(texts)
    images = [
        {"id": item.id, "file_name": item.file_name, "height": item.height, "width": item.width}
        for item, _ in values
    ]
    named = job.catalogue.listing.categories
    categories = [{"id": key, "name": name} for key, name in named.items()]
    info = {"description": "Model-labelled; exported by sampfx"}
    head = json.dumps({"info": info, "licenses": [], "categories": categories, "images": images})
    with atomic_file(path) as file:
        file.write(f'{head[:-1]}, "annotations": ['.encode())
        for number, text in enumerate(chain.from_iterable(lines for _, lines in values), 1):
            file.write(f'{"," * (number > 1)}\n{{"id":{number},{text[1:]}'.encode())
        file.write(b"]}\n")
    return ExportSummary(path, len(images), count)


def _write_refined(job: Job, path: Path, rle: bool) -> ExportSummary:
    listing = job.catalogue.listing
    content = load_annotation_file(listing.path)
    records: dict[int | None, Any] = dict(enumerate(content.get("annotations") or []))

    def update(found: ImageProposals) -> list[int | None]:
        own = [records.get(record.annotation, {}) for record in found.records]
        images = (listing.find(old.get("image_id", "")) for old in own)
        if any(image is None or image.id != found.image.id for image in images):
            raise InputError(f"{job.results} are not the refined annotations of {listing.path}")
        if found.masks is not None:
            replace_outlines(own, found.image, found.masks, found.boxes, rle)
        return [record.annotation for record in found.records]

    values, _ = job.convert(update)
    dropped = job.catalogue.refined.difference(*values) if job.selects else ()
    content["annotations"] = [item for n, item in records.items() if n not in dropped]
    with atomic_file(path) as file:
        file.write(json.dumps(content).encode())
    return ExportSummary(path, len(listing.images), len(content["annotations"]))


def replace_outlines(
    records: Sequence[dict[str, Any]],
    image: AnnotatedImage,
    masks: CompactMasks,
    boxes: np.ndarray,
    rle: bool = False,
) -> None:
    """Give N annotations their new masks and (N, 4) xyxy boxes, in place. No mask may be empty.

    Only `segmentation`, `bbox` and `area` change. An RLE stays one, and polygons stay such. An
    annotation whose mask is the same as before is left as it is, unless it is to become an `rle`.
    """
    fresh = coco_annotations(image, [1] * len(masks), np.ones(len(masks)), boxes, masks, rle)
    for old, new, exact, box in zip(records, fresh, masks.to_rles(), boxes, strict=True):
        if not rle and stated_rle(old, image) == exact:
            continue
        outline = exact if isinstance(old.get("segmentation"), dict) else new["segmentation"]
        old.update(segmentation=outline, area=new["area"])
        stated = old.get("bbox") and read_box(old["bbox"])
        if not (stated and np.allclose(stated, box, rtol=1e-9)):  # rounding is no change
            old["bbox"] = new["bbox"]


def stated_rle(record: dict[str, Any], image: AnnotatedImage) -> dict[str, Any] | None:
    """An annotation's own mask as a compressed RLE, if it has one."""
    outline, size = record.get("segmentation") or [], (image.height, image.width)
    if isinstance(outline, dict):
        return read_rle(outline, *size) or None
    parts = read_polygons(outline, *size, Counter())
    return CompactMasks.from_rles([to_rle(parts, *size)]).to_rles()[0] if parts else None


def _annotations(found: ImageProposals, rle: bool) -> list[dict[str, Any]]:
    categories = [as_id(record.category_id) for record in found.records]
    return coco_annotations(found.image, categories, found.scores, found.boxes, found.masks, rle)
