"""Refine the masks of a file of results or annotations, and go on after an interruption."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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
from sampfx.io.results import Record, read_results
from sampfx.io.results.paired import pair_results
from sampfx.io.results.writing import to_records
from sampfx.io.versions import file_state
from sampfx.runs.export.catalogue import read_catalogue
from sampfx.runs.memory import within_memory
from sampfx.runs.run import RunOptions, RunSummary
from sampfx.runs.sharded_run import Content, Further, ShardedRun
from sampfx.runs.sources import Source, listed_sources
from sampfx.structures.masks import CompactMasks

_FROM_BOXES = "To make masks from boxes, pass --from-boxes"


class RefinerLike(Protocol):
    def fingerprint(self) -> str: ...
    def __call__(self, rgb: np.ndarray, masks: CompactMasks, /) -> CompactMasks: ...


class Given(Protocol):
    """One image's part of the input."""

    @property
    def image(self) -> AnnotatedImage: ...

    def state(self) -> object:
        """Plain values that change whenever its new records would."""

    def redrawn(self, model: Any, rgb: np.ndarray, /) -> list[dict[str, Any]]:
        """Its new records."""


@dataclass(frozen=True)
class _Masks:
    """Masks with their records, best first."""

    found: ImageProposals

    @property
    def image(self) -> AnnotatedImage:
        return self.found.image

    def state(self) -> object:
        assert self.found.masks is not None
        return self.found.masks.to_rles(), self.found.scores.tolist(), _fields(self.found)

    def redrawn(self, refiner: RefinerLike, rgb: np.ndarray) -> list[dict[str, Any]]:
        assert self.found.masks is not None
        masks = refiner(rgb, self.found.masks)
        records = to_records(self.image.id, self.image.file_name, self.found.scores, masks)
        return [new | old for new, old in zip(records, _fields(self.found), strict=True)]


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
        annotations: Lists the images. An annotation file needs none, and neither do results that
            have a `file_name`.
        folders: Where the images are; by default near the annotations.
        crowds_as: As for `read_annotations`.
    """
    source = Path(results)
    check_input(source, options.out)
    further: dict[str, Content] = {}
    if is_annotation_file(source):
        catalogue = _read_masks(source, crowds_as)
        read = partial(_of_annotations, catalogue)
        further[ORIGINAL_NAME] = lambda _: [source.read_bytes()]
    else:
        catalogue, folders = images_of_results(source, annotations, folders)
        read = partial(_of_results, source, catalogue)
    return redraw_files(load_refiner, source, catalogue, read, folders, options, further)


def redraw_files(
    load_model: Callable[[], Any],
    source: Path,
    catalogue: Annotations,
    read: Callable[[], Iterator[Given]],
    folders: Sequence[PathLike],
    options: RunOptions,
    further: Further,
) -> RunSummary | None:
    """The run of `sampfx refine`. Each call of `read` goes through `source` from its start."""
    located = {item.image_id: item for item in listed_sources(catalogue, folders)}
    sources, states = [], []
    for given in read():
        item = located[given.image.id]
        sources.append(item)
        state = item.image_id, item.file_name, item.path, file_state(item.path), given.state()
        states.append(digest(*state))

    model = load_model()
    fingerprint = model.fingerprint()
    keys = [fingerprint + state for state in states]
    inputs = [source, catalogue.path]
    origins = [source / RESULTS_NAME if source.is_dir() else source]
    with ShardedRun(options, "refine", sources, keys, (), further, inputs, origins) as run:
        todo = set(run.todo)
        for n, given in enumerate(read()):
            if n not in todo:
                continue
            try:
                with within_memory(sources[n].path):
                    records = given.redrawn(model, _photograph(sources[n]))
            except ImageError as error:
                run.fail(n, error)
            else:
                run.write(n, records)
        return run.finish()


def check_input(source: Path, out: Path) -> None:
    if os.path.realpath(source) in map(os.path.realpath, (out, out / RESULTS_NAME)):
        raise InputError(f"{source} would be overwritten: choose another folder for the output")
    if not (source.is_file() or source.is_dir()):  # a pipe could not be read twice
        raise InputError(f"{source}: no such file or folder")


def images_of_results(
    source: Path, annotations: PathLike | None, folders: Sequence[PathLike]
) -> tuple[Annotations, Sequence[PathLike]]:
    """The list of the results' images, and the folders in which to look for them."""
    if annotations is None:
        own = read_catalogue(source, None, folders, needs_sizes=False)
        return dataclasses.replace(own.listing, categories={}), folders or own.run_folders
    catalogue = read_annotations(annotations, shapes="none")
    if not all(image.height for image in catalogue.images):  # polygons do not say it either
        with suppress(InputError):  # the run names a photograph that it cannot read
            catalogue = with_sizes(catalogue, locate_images(catalogue, folders))
    return catalogue, folders


def _photograph(source: Source) -> np.ndarray:
    try:
        return read_image(source.path, source.size)
    except InputError as error:
        raise ImageError(str(error)) from None


def _read_masks(source: Path, crowds_as: CrowdsAs) -> Annotations:
    try:
        return read_annotations(source, crowds_as=crowds_as)
    except InputError as error:
        if "no object is left" in str(error) and "without a mask" in str(error):
            raise InputError(f"{source} has no masks. {_FROM_BOXES}") from None
        raise


def _of_annotations(labels: Annotations) -> Iterator[_Masks]:
    return (_Masks(_of_labels(image, labels)) for image in labels.images if not image.crowds.all())


def _of_results(source: Path, catalogue: Annotations) -> Iterator[_Masks]:
    for image, found in pair_results(read_results(source), catalogue):
        if not found.has_masks:
            raise InputError(f"{source} has no masks for {image.file_name}. {_FROM_BOXES}")
        masks = found.masks(image.height, image.width)
        records = [named(record, catalogue, found.origin.is_ours) for record in found.records]
        given = ImageProposals(image, found.scores, masks, masks.boxes, records)
        yield _Masks(given[given.order])


def _of_labels(image: AnnotatedImage, labels: Annotations) -> ImageProposals:
    masks, records = image.masks(), []
    for item in image.objects:
        record = Record(image.id, 1.0, category_id=item.category_id)
        records.append(replace(named(record, labels), annotation=item.position))
    given = ImageProposals(image, np.ones(len(masks)), masks, masks.boxes, records)
    return given[np.flatnonzero(~image.crowds)]


def named(record: Record, catalogue: Annotations, is_ours: bool = False) -> Record:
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
