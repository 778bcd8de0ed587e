"""Refine the masks of a file of results or annotations, and go on after an interruption."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from msgspec.structs import replace

from sampfx.errors import ImageError, InputError
from sampfx.evaluation.matches import ImageProposals
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    is_annotation_file,
    read_annotations,
)
from sampfx.io.annotations.image_folders import locate_images, with_sizes
from sampfx.io.digests import digest
from sampfx.io.images import PathLike, read_image
from sampfx.io.ledger import ORIGINAL_NAME, RESULTS_NAME
from sampfx.io.results import Record, find_origin, read_results
from sampfx.io.results.paired import pair_results
from sampfx.io.results.writing import to_records
from sampfx.io.versions import file_state
from sampfx.runs.memory import within_memory
from sampfx.runs.run import RunOptions, RunSummary
from sampfx.runs.sharded_run import ShardedRun
from sampfx.runs.sources import listed_sources
from sampfx.structures.masks import CompactMasks


class RefinerLike(Protocol):
    def fingerprint(self) -> str: ...
    def __call__(self, rgb: np.ndarray, masks: CompactMasks, /) -> CompactMasks: ...


def refine_files(
    load_refiner: Callable[[], RefinerLike],
    results: PathLike,
    annotations: PathLike | None,
    folders: Sequence[PathLike],
    options: RunOptions,
    crowds_as: CrowdsAs = None,
) -> RunSummary | None:
    """Write `proposals.json`: the same records with new masks and boxes.

    Every mask is read and checked before the model is loaded. An image is skipped if an unfinished
    run has done the same. One that cannot be read is listed in `failures`, and the run goes on.
    `ShardedRun` describes the result. An annotation file is copied beside it, for `sampfx export`.

    Args:
        results: COCO results with RLEs or polygons, a run's folder, or an annotation file.
        annotations: Lists the images. An annotation file as `results` needs none.
        folders: Where the images are; by default near the annotations.
        crowds_as: As for `read_annotations`.
    """
    source, out = Path(results), options.out
    if os.path.realpath(source) in map(os.path.realpath, (out, out / RESULTS_NAME)):
        raise InputError(f"{source} would be overwritten: choose another folder for the output")
    catalogue, read = _open(source, annotations, folders, crowds_as)
    located = {item.image_id: item for item in listed_sources(catalogue, folders)}
    sources, states = [], []
    for given in read():
        sources.append(located[given.image.id])
        states.append(_state(given, sources[-1].path))

    refiner = load_refiner()
    fingerprint = refiner.fingerprint()
    keys = [fingerprint + state for state in states]
    further = {ORIGINAL_NAME: lambda _: source.read_bytes()} if catalogue.path == source else {}
    inputs = [source, catalogue.path]
    origins = [source / RESULTS_NAME if source.is_dir() else source]
    with ShardedRun(options, "refine", sources, keys, (), further, inputs, origins) as run:
        todo = set(run.todo)
        for n, given in enumerate(read()):
            if n not in todo:
                continue
            try:
                masks = _refine(refiner, sources[n].path, given)
            except ImageError as error:
                run.fail(n, error)
                continue
            records = to_records(given.image.id, given.image.file_name, given.scores, masks)
            run.write(n, [new | old for new, old in zip(records, _fields(given), strict=True)])
        return run.finish()


def _refine(refiner: RefinerLike, path: Path, given: ImageProposals) -> CompactMasks:
    try:
        rgb = read_image(path, (given.image.height, given.image.width))
    except InputError as error:
        raise ImageError(str(error)) from None
    assert given.masks is not None
    with within_memory(path):
        return refiner(rgb, given.masks)


def _open(
    source: Path, annotations: PathLike | None, folders: Sequence[PathLike], crowds_as: CrowdsAs
) -> tuple[Annotations, Callable[[], Iterator[ImageProposals]]]:
    """The list of images, and a function that reads the masks from the start, best first."""
    if not (source.is_file() or source.is_dir()):  # a pipe could not be read twice
        raise InputError(f"{source}: no such file or folder")
    if is_annotation_file(source):
        labels = read_annotations(source, crowds_as=crowds_as)
        return labels, lambda: (_of_labels(i, labels) for i in labels.images if not i.crowds.all())
    if annotations is None:
        raise InputError(f"{source}: results need --annotations, which lists their images")
    catalogue = read_annotations(annotations, shapes="none")
    if not all(image.height for image in catalogue.images):  # polygons do not say it either
        with suppress(InputError):  # the run names a photograph that it cannot read
            catalogue = with_sizes(catalogue, locate_images(catalogue, folders))
    is_ours = find_origin(source).is_ours

    def read() -> Iterator[ImageProposals]:
        for image, found in pair_results(read_results(source), catalogue):
            masks = found.masks(image.height, image.width)
            records = [_named(record, catalogue, is_ours) for record in found.records]
            given = ImageProposals(image, found.scores, masks, masks.boxes, records)
            yield given[given.order]

    return catalogue, read


def _of_labels(image: AnnotatedImage, labels: Annotations) -> ImageProposals:
    masks, records = image.masks(), []
    for item in image.objects:
        record = Record(image.id, 1.0, category_id=item.category_id)
        records.append(replace(_named(record, labels), annotation=item.position))
    given = ImageProposals(image, np.ones(len(masks)), masks, masks.boxes, records)
    return given[np.flatnonzero(~image.crowds)]


def _named(record: Record, catalogue: Annotations, is_ours: bool = False) -> Record:
    """With its category's name, by which a detector's category 1 differs from that of proposals."""
    key: Any = record.category_id
    if record.category_name or (is_ours and key == 1):
        return record
    return replace(record, category_name=catalogue.categories.get(key), annotation=None)


def _fields(given: ImageProposals) -> list[dict[str, Any]]:
    """What passes through to the new records. Only an annotation file's objects have an `id`."""
    ids = {item.position: item.id for item in given.image.objects}
    names = "id", "category_id", "category_name", "annotation"
    rows = (
        (ids.get(r.annotation), r.category_id, r.category_name, r.annotation) for r in given.records
    )
    return [{n: v for n, v in zip(names, row, strict=True) if v is not None} for row in rows]


def _state(given: ImageProposals, path: Path) -> str:
    """A digest of an image's input, which changes whenever its records would."""
    assert given.masks is not None
    records = given.masks.to_rles(), given.scores.tolist(), _fields(given)
    return digest(given.image.id, given.image.file_name, path, file_state(path), records)
