"""Segment many photographs into files, going on where an interrupted run stopped."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sampfx.errors import ImageError, InputError
from sampfx.evaluation.superpixels import GroundTruth, Quality, measure
from sampfx.io.annotations import CrowdsAs
from sampfx.io.annotations.segmentations import SegmentedImage, read_segmented_images
from sampfx.io.digests import digest
from sampfx.io.images import PathLike, read_image
from sampfx.io.images.label_maps import PNG_LABELS, read_label_maps, write_label_map
from sampfx.io.images.search import name_images
from sampfx.io.versions import file_state
from sampfx.ops.superpixels.regions import resize_labels
from sampfx.runs.fingerprints import named_paths, superpixel_fingerprint
from sampfx.runs.memory import within_memory
from sampfx.runs.run import Run, RunOptions, RunSummary
from sampfx.runs.sources import Source
from sampfx.superpixels import Scene, segment
from sampfx.superpixels.methods import check_settings
from sampfx.visualization.overlay import LONGEST_SIDE
from sampfx.visualization.superpixels import draw_boundaries

PATH_PARAMETERS = "folder", "edge_path", "weights"
MAP, PICTURE = ".png", ".boundaries.jpg"


def segment_files(
    paths: Sequence[PathLike],
    options: RunOptions,
    method: str,
    count: int,
    params: dict[str, Any],
    annotations: PathLike | None = None,
    pictures: bool = True,
    crowds_as: CrowdsAs = None,
) -> tuple[RunSummary, list[Quality]]:
    """Write `<name>.png`, a 16-bit label map, and `<name>.boundaries.jpg` for each photograph.

    One that cannot be read is listed in `failures`, and the run goes on.

    Args:
        paths: Photographs and folders; with `annotations`, the one folder that they refer to.
        options: For one rank alone.
        method: As in `segment`, like `count` and `params`.
        annotations: Ground truth for `read_segmented_images`. Only its images are segmented.
        pictures: Whether to draw the boundaries.
        crowds_as: As for `read_annotations`.

    Returns:
        The summary, and the measures of each photograph that has ground truth.
    """
    check_settings(method, [count], params)
    images, out = _collect(paths, annotations, crowds_as), options.out
    inputs = [file for item in images for file in item.files]
    named = named_paths([count], {key: params[key] for key in PATH_PARAMETERS if key in params})
    inputs += _files_in(filter(None, [annotations, *named]), out)
    settings = superpixel_fingerprint(method, [count], params)
    outputs = []
    for item in images:
        truths = [annotations] if annotations and item.instances is not None else item.files
        key = digest(settings, crowds_as, item.name, *map(file_state, [item.path, *truths]))
        endings = [MAP, PICTURE] if pictures else [MAP]
        outputs.append({out / f"{item.name}{ending}": key for ending in endings})
    sources = [Source(item.name, item.name, item.path, item.name) for item in images]

    def write(n: int, image: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
        if min(count, image[..., 0].size) > PNG_LABELS:
            raise InputError(f"a 16-bit PNG holds at most {PNG_LABELS} superpixels")
        item = images[n]
        labels = segment(Scene(image, item.path, _first(truth)), method, count, **params)
        write_label_map(labels, out / f"{item.name}{MAP}", partial(run.create, n))
        if pictures:
            with run.create(n, out / f"{item.name}{PICTURE}") as stream:
                _preview(image, labels).save(stream, "JPEG", quality=90, subsampling=0)
        return labels

    qualities = []
    with Run(options, "superpixels", sources, outputs, inputs=inputs) as run:
        todo = set(run.todo)
        for n, item in enumerate(images):
            if n not in todo and not item.annotated:
                continue
            try:
                with within_memory(item.path):
                    image, truth = _read(item)
                    file = out / f"{item.name}{MAP}"
                    labels = write(n, image, truth) if n in todo else read_label_maps(file)[0]
                    if truth is not None:
                        qualities.append(measure(labels, GroundTruth(truth, item.objects())))
            except ImageError as error:
                run.fail(n, error)
            else:
                if n in todo:
                    run.advance()
        summary = run.finish()
    assert summary is not None
    return summary, qualities


def _files_in(places: Iterable[PathLike], out: Path) -> Iterator[Path]:
    """The inputs in files and folders that the run reads."""
    real = Path(os.path.realpath(out))
    for place in places:
        if Path(os.path.realpath(place)) == real:  # there, a.jpg.png would hide the a.png
            raise InputError(f"{out} is an input: choose another folder for the output")
        if not real.is_relative_to(os.path.realpath(place)):
            yield from (Path(place), *Path(place).rglob("*"))


def _read(item: SegmentedImage) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        return item.read() if item.annotated else (read_image(item.path), None)
    except InputError as error:
        raise ImageError(str(error)) from None


def _collect(
    paths: Sequence[PathLike], annotations: PathLike | None, crowds_as: CrowdsAs
) -> list[SegmentedImage]:
    if annotations is None:
        return [SegmentedImage(*pair) for pair in name_images(paths).items()]
    if len(paths) != 1:
        raise InputError("with --annotations, give the one folder that holds their images")
    found = read_segmented_images(paths[0], annotations, crowds_as)
    # An annotation file's names may be absolute or lead upwards; outputs must stay below `out`.
    full = [os.path.abspath(item.path) for item in found]
    base = os.path.commonpath([os.path.abspath(paths[0]), *map(os.path.dirname, full)])
    return [
        replace(item, name=os.path.relpath(path, base))
        for item, path in zip(found, full, strict=True)
    ]


def _first(truth: np.ndarray | None) -> Callable[[], np.ndarray] | None:
    return None if truth is None else lambda: truth[0]


def _preview(image: np.ndarray, labels: np.ndarray) -> Image.Image:
    """Lines are drawn after a large photograph is reduced, so that they stay visible."""
    picture = Image.fromarray(image)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    labels = resize_labels(labels, (picture.height, picture.width))
    return Image.fromarray(draw_boundaries(np.asarray(picture), labels))
