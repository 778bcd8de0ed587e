"""Refine the masks of a file of results or annotations, and go on after an interruption."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations, is_annotation_file, read_annotations
from sampfx.io.digests import digest
from sampfx.io.image_folders import locate_images
from sampfx.io.images import PathLike, read_image
from sampfx.io.result_writing import RESULTS_NAME, to_records
from sampfx.io.results import ImageResults, pair_results, read_results
from sampfx.io.versions import file_state
from sampfx.runs.ranks import ALONE, Ranks
from sampfx.runs.sharded_run import RunSummary, ShardedRun
from sampfx.structures.masks import CompactMasks

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GivenMasks:
    """An image's N masks, best first, with their scores and the fields that pass through."""

    image: AnnotatedImage
    masks: CompactMasks
    scores: np.ndarray
    fields: list[dict[str, Any]]


class Refiner(Protocol):
    def fingerprint(self) -> str: ...
    def __call__(self, rgb: np.ndarray, masks: CompactMasks, /) -> CompactMasks: ...


def refine_files(
    load_refiner: Callable[[], Refiner],
    results: PathLike,
    annotations: PathLike | None,
    folders: Sequence[PathLike],
    out: PathLike,
    show_progress: bool = False,
    ranks: Ranks = ALONE,
) -> RunSummary | None:
    """Write `proposals.json` into the folder `out`: the same records with new masks and boxes.

    Every mask is read and checked before the model is loaded. An image is skipped if an unfinished
    run has done the same. One that cannot be read is listed in `failures`, and the run goes on.
    `ShardedRun` describes the last two arguments and the result.

    Args:
        results: COCO results with RLEs or polygons, a run's folder, or an annotation file.
        annotations: Lists the images. An annotation file as `results` needs none.
        folders: Where the images are; by default near the annotations.
    """
    source, out = Path(results), Path(out)
    if source.resolve() in (out.resolve(), (out / RESULTS_NAME).resolve()):
        raise InputError(f"{source} would be overwritten: choose another folder for the output")
    catalogue, read = _open(source, annotations)
    names = [image.id for image in catalogue.images]
    paths = dict(zip(names, locate_images(catalogue, folders), strict=True))
    states = [_state(given, paths[given.image.id]) for given in read()]

    refiner = load_refiner()
    fingerprint = refiner.fingerprint()
    with ShardedRun(out, [fingerprint + state for state in states], ranks, show_progress) as run:
        todo = set(run.todo)
        for n, given in enumerate(read()):
            if n not in todo:
                continue
            image = given.image
            try:
                rgb = read_image(paths[image.id], (image.height, image.width))
            except InputError as error:
                run.fail(error)
                continue
            records = to_records(image.id, image.file_name, given.scores, refiner(rgb, given.masks))
            run.write(n, [new | old for new, old in zip(records, given.fields, strict=True)])
    return run.finish()


def _open(
    source: Path, annotations: PathLike | None
) -> tuple[Annotations, Callable[[], Iterator[GivenMasks]]]:
    """The list of images, and a function that reads the masks from the start."""
    if not (source.is_file() or source.is_dir()):  # a pipe could not be read twice
        raise InputError(f"{source}: no such file or folder")
    if is_annotation_file(source):
        labels = read_annotations(source)
        if crowds := sum(int(image.crowds.sum()) for image in labels.images):
            logger.warning("%s: left out %d crowd regions", source, crowds)
        return labels, lambda: (_of_labels(i) for i in labels.images if not i.crowds.all())
    if annotations is None:
        raise InputError(f"{source}: results need --annotations, which lists their images")
    catalogue = read_annotations(annotations, shapes="none")
    return catalogue, lambda: starmap(_of_results, pair_results(read_results(source), catalogue))


def _of_labels(image: AnnotatedImage) -> GivenMasks:
    kept = np.flatnonzero(~image.crowds)
    fields = [
        _stated(id=image.objects[n].id, category_id=image.objects[n].category_id) for n in kept
    ]
    return GivenMasks(image, image.masks()[kept], np.ones(len(kept)), fields)


def _of_results(image: AnnotatedImage, found: ImageResults) -> GivenMasks:
    masks = found.masks(image.height, image.width)
    order = np.argsort(-found.scores, kind="stable")
    fields = [_stated(category_id=found.records[n].category_id) for n in order]
    return GivenMasks(image, masks[order], found.scores[order], fields)


def _stated(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _state(given: GivenMasks, path: Path) -> str:
    """A digest of an image's input, which changes whenever its records would."""
    records = given.masks.to_rles(), given.scores.tolist(), given.fields
    return digest(given.image.id, given.image.file_name, path, file_state(path), records)
