"""Refine the masks of a file of results or annotations, and go on after an interruption."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sampfx.errors import ImageError, InputError
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    is_annotation_file,
    read_annotations,
)
from sampfx.io.digests import digest
from sampfx.io.image_folders import locate_images, with_sizes
from sampfx.io.images import PathLike, read_image
from sampfx.io.ledger import ORIGINAL_NAME, RESULTS_NAME
from sampfx.io.paired_results import pair_results
from sampfx.io.result_writing import to_records
from sampfx.io.results import Record, find_origin, read_results
from sampfx.io.versions import file_state
from sampfx.runs.memory import within_memory
from sampfx.runs.run import RunOptions, RunSummary
from sampfx.runs.sharded_run import ShardedRun
from sampfx.runs.sources import listed_sources
from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True)
class GivenMasks:
    """An image's N masks, best first, with their scores and the fields that pass through."""

    image: AnnotatedImage
    masks: CompactMasks
    scores: np.ndarray
    fields: list[dict[str, Any]]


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
            run.write(n, [new | old for new, old in zip(records, given.fields, strict=True)])
        return run.finish()


def _refine(refiner: RefinerLike, path: Path, given: GivenMasks) -> CompactMasks:
    try:
        rgb = read_image(path, (given.image.height, given.image.width))
    except InputError as error:
        raise ImageError(str(error)) from None
    with within_memory(path):
        return refiner(rgb, given.masks)


def _open(
    source: Path, annotations: PathLike | None, folders: Sequence[PathLike], crowds_as: CrowdsAs
) -> tuple[Annotations, Callable[[], Iterator[GivenMasks]]]:
    """The list of images, and a function that reads the masks from the start."""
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

    def read() -> Iterator[GivenMasks]:
        for image, found in pair_results(read_results(source), catalogue):
            masks = found.masks(image.height, image.width)
            order = np.argsort(-found.scores, kind="stable")
            fields = [_passed_on(found.records[n], catalogue, is_ours) for n in order]
            yield GivenMasks(image, masks[order], found.scores[order], fields)

    return catalogue, read


def _of_labels(image: AnnotatedImage, labels: Annotations) -> GivenMasks:
    kept = np.flatnonzero(~image.crowds)
    fields = [
        _stated(id=item.id, **_category(item.category_id, labels), annotation=item.position)
        for item in map(image.objects.__getitem__, kept)
    ]
    return GivenMasks(image, image.masks()[kept], np.ones(len(kept)), fields)


def _passed_on(record: Record, catalogue: Annotations, is_ours: bool) -> dict[str, Any]:
    if record.category_name or (is_ours and record.category_id == 1):
        named = {"category_id": record.category_id, "category_name": record.category_name}
        return _stated(**named, annotation=record.annotation)
    return _category(record.category_id, catalogue)


def _category(key: Any, catalogue: Annotations) -> dict[str, Any]:
    """With its name, by which a detector's category 1 differs from that of proposals."""
    return _stated(category_id=key, category_name=catalogue.categories.get(key))


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _state(given: GivenMasks, path: Path) -> str:
    """A digest of an image's input, which changes whenever its records would."""
    records = given.masks.to_rles(), given.scores.tolist(), given.fields
    return digest(given.image.id, given.image.file_name, path, file_state(path), records)
