"""A COCO annotation file: a new one, or the one whose outlines were refined."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

from sampfx.errors import InputError
from sampfx.evaluation.matches import ImageProposals
from sampfx.io.annotations import AnnotatedImage, load_annotation_file
from sampfx.io.annotations.writing import coco_annotations
from sampfx.io.atomic import atomic_file
from sampfx.runs.export.catalogue import as_id
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.output_folder import claim_file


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
    """Change only `segmentation`, `bbox` and `area`. An RLE stays one, and polygons stay such."""
    listing = job.catalogue.listing
    content = load_annotation_file(listing.path)
    records: dict[int | None, Any] = dict(enumerate(content.get("annotations") or []))

    def replace_outlines(found: ImageProposals) -> list[int | None]:
        exact = found.masks.to_rles() if found.masks is not None else []
        for n, new in enumerate(_annotations(found, rle)):
            old = records.get(found.records[n].annotation)
            image = None if old is None else listing.find(old.get("image_id"))
            if old is None or image is None or image.id != found.image.id:
                raise InputError(f"{job.results} are not the refined annotations of {listing.path}")
            outline = exact[n] if isinstance(old.get("segmentation"), dict) else new["segmentation"]
            old.update(segmentation=outline, bbox=new["bbox"], area=new["area"])
        return [record.annotation for record in found.records]

    values, _ = job.convert(replace_outlines)
    dropped = job.catalogue.refined.difference(*values) if job.selects else ()
    content["annotations"] = [item for n, item in records.items() if n not in dropped]
    with atomic_file(path) as file:
        file.write(json.dumps(content).encode())
    return ExportSummary(path, len(listing.images), len(content["annotations"]))


def _annotations(found: ImageProposals, rle: bool) -> list[dict[str, Any]]:
    categories = [as_id(record.category_id) for record in found.records]
    return coco_annotations(found.image, categories, found.scores, found.boxes, found.masks, rle)
