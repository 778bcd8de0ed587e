"""Give masks to the boxes of an annotation file or of results, and go on after an interruption."""

import functools
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np

from sampfx.errors import InputError
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    is_annotation_file,
    load_annotation_file,
    read_annotations,
)
from sampfx.io.annotations.fields import outlines_box, read_box
from sampfx.io.images import PathLike
from sampfx.io.ledger import ORIGINAL_NAME
from sampfx.io.limits import MAX_RESULTS_GB
from sampfx.io.results import read_results
from sampfx.io.results.paired import pair_results
from sampfx.io.results.writing import to_records
from sampfx.io.text_files import map_json
from sampfx.ops.boxes import sides
from sampfx.runs.export.coco import replace_outlines, stated_rle
from sampfx.runs.refine import check_input, images_of_results, named, redraw_files
from sampfx.runs.run import RunOptions, RunSummary
from sampfx.runs.sharded_run import Content
from sampfx.structures.masks import CompactMasks

logger = logging.getLogger(__name__)

ANNOTATIONS_NAME = "annotations.json"


class PromptedLike(Protocol):
    """What the run needs of a model, as `sampfx.Proposer` has it."""

    def fingerprint(self) -> str: ...
    def __call__(self, rgb: np.ndarray, /, *, boxes: np.ndarray) -> Any: ...


@dataclass(frozen=True)
class _Boxes:
    """An image's records as they are to be written, but for the K masks that are missing.

    Attributes:
        wanted: (K,) the positions of the records that get a mask.
        boxes: (K, 4) xyxy.
    """

    image: AnnotatedImage
    records: list[dict[str, Any]]
    wanted: list[int]
    boxes: np.ndarray

    def state(self) -> object:
        return self.records, self.wanted, self.boxes.tolist()

    def redrawn(self, proposer: PromptedLike, rgb: np.ndarray) -> list[dict[str, Any]]:
        height, width = rgb.shape[:2]
        boxes = self.boxes.clip(0, (width, height) * 2)
        usable = (sides(boxes) > 0).all(axis=1)
        parts = [CompactMasks.from_rles([_empty_rle(height, width)])]
        if usable.any():
            parts.append(proposer(rgb, boxes=boxes[usable]).compact)
        if lost := np.count_nonzero(~usable):
            message = "%s: %d boxes get no mask, since they have no area within the photograph"
            logger.warning(message, self.image.file_name, lost)
        masks, records = CompactMasks.cat(parts)[usable.cumsum() * usable], [*self.records]
        for n, rle, area in zip(self.wanted, masks.to_rles(), masks.areas.tolist(), strict=True):
            records[n] = records[n] | {"segmentation": rle}
            records[n] |= {"area": area} if "area" in records[n] else {}
        return records


def outline_files(
    load_proposer: Callable[[], PromptedLike],
    boxes: PathLike,
    annotations: PathLike | None,
    folders: Sequence[PathLike],
    options: RunOptions,
    crowds_as: CrowdsAs = None,
) -> RunSummary | None:
    """Write `proposals.json`, and for an annotation file also `annotations.json`.

    An object that has a mask already keeps it, and so does a crowd. A polygon that is only the
    rectangle of its box counts as no mask. Nothing but `segmentation` and `area` changes. The
    arguments and the run are those of `refine_files`.
    """
    source = Path(boxes)
    check_input(source, options.out)
    further: dict[str, Content] = {}
    if is_annotation_file(source):
        catalogue = read_annotations(source, "boxes", crowds_as)
        read: Callable[[], Iterator[_Boxes]] = [*_of_annotations(catalogue)].__iter__
        further[ORIGINAL_NAME] = lambda _: [source.read_bytes()]
        further[ANNOTATIONS_NAME] = functools.partial(_annotation_file, catalogue)
    else:
        catalogue, folders = images_of_results(source, annotations, folders)
        read = functools.partial(_of_results, source, catalogue)
    if not any(given.wanted for given in read()):
        raise InputError(
            f"{source} has no box without a mask. To sharpen its masks, leave out --from-boxes"
        )
    return redraw_files(load_proposer, source, catalogue, read, folders, options, further)


def _of_annotations(labels: Annotations) -> Iterator[_Boxes]:
    """Objects that have a mask get a record too, so that an export of the run has them all."""
    stored = load_annotation_file(labels.path)["annotations"]
    for image in labels.images:
        items = [item for item in image.objects if not item.crowd]
        boxes = replace(image, objects=items).boxes
        records = to_records(image.id, image.file_name, np.ones(len(items)), None, boxes)
        for record, item in zip(records, items, strict=True):
            name = None if item.category_id is None else labels.categories.get(item.category_id)
            own = stored[item.position]
            try:
                rle = stated_rle(own, image) if _has_mask(own) else None
            except InputError as error:
                raise InputError(f"{labels.path}: annotations[{item.position}]: {error}") from None
            fields: dict[str, Any] = {"id": item.id, "category_id": item.category_id}
            fields |= {"category_name": name, "annotation": item.position, "segmentation": rle}
            record |= {key: value for key, value in fields.items() if value is not None}
        wanted = [n for n, record in enumerate(records) if "segmentation" not in record]
        if items:
            yield _Boxes(image, records, wanted, boxes[wanted])


def _of_results(source: Path, catalogue: Annotations) -> Iterator[_Boxes]:
    by_image = functools.lru_cache(1)(_texts_by_image)
    for image, found in pair_results(read_results(source), catalogue):
        stored = [json.loads(bytes(text)) for text in by_image(found.path)[found.image_id]]
        if len(stored) > len(found.records):  # two photographs share the id
            stored = [item for item in stored if (item.get("file_name") or None) == found.file_name]
        wanted = [n for n, item in enumerate(stored) if not _has_mask(item)]
        has_masks = len(wanted) < len(stored)
        boxes = found.boxes(found.masks(image.height, image.width) if has_masks else None)
        for item, record in zip(stored, found.records, strict=True):
            item["file_name"] = item.get("file_name") or image.file_name
            if name := named(record, catalogue, found.origin.is_ours).category_name:
                item["category_name"] = name
        yield _Boxes(image, stored, wanted, boxes[wanted])


class _ImageId(msgspec.Struct, gc=False):
    image_id: int | float | str


def _texts_by_image(file: Path) -> dict[int | float | str, list[msgspec.Raw]]:
    """Each record's own text, since a `Record` holds only the fields that sampfx knows."""
    groups, decoder = defaultdict(list), msgspec.json.Decoder(_ImageId)
    for text in msgspec.json.decode(map_json(file, MAX_RESULTS_GB), type=list[msgspec.Raw]):
        groups[decoder.decode(text).image_id].append(text)
    return groups


def _has_mask(record: dict[str, Any]) -> bool:
    if isinstance(outline := record.get("segmentation"), dict):
        return bool(outline.get("counts"))
    if not isinstance(outline, list) or not any(outline):
        return False
    box = record.get("bbox") and read_box(record["bbox"])
    corners = outline[0] if len(outline) == 1 and isinstance(outline[0], list) else outline
    is_closed = corners[:2] == corners[-2:]  # some tools repeat the first corner
    return not (box and outlines_box(corners[:-2] if is_closed else corners, box))


def _empty_rle(height: int, width: int) -> dict[str, Any]:
    return {"size": [height, width], "counts": [height * width]}


def _annotation_file(labels: Annotations, summary: RunSummary) -> list[bytes]:
    assert summary.results is not None
    content = load_annotation_file(labels.path)
    for found in read_results(summary.results):
        image = labels.find(found.image_id)
        assert image is not None
        masks = found.masks(image.height, image.width)
        filled = np.flatnonzero(masks.areas)
        records = [content["annotations"][found.records[n].annotation] for n in filled]
        replace_outlines(records, image, masks[filled], found.boxes()[filled])
    return [json.dumps(content).encode()]
