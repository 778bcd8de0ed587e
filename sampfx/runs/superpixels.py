"""Segment many photographs into files, going on where an interrupted run stopped."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import GroundTruth, Quality, measure
from sampfx.io.atomic import atomic_file, remove_partials
from sampfx.io.digests import digest
from sampfx.io.images import PathLike, name_images, read_image
from sampfx.io.label_maps import PNG_LABELS, read_label_maps, write_label_map
from sampfx.io.segmentations import SegmentedImage, read_segmented_images
from sampfx.ops.regions import resize_labels
from sampfx.runs.fingerprints import superpixel_fingerprint
from sampfx.superpixels import Scene, segment
from sampfx.superpixels.methods import check_settings
from sampfx.visualization.overlay import LONGEST_SIDE
from sampfx.visualization.superpixels import draw_boundaries

PROGRESS = ".superpixels-progress"


class SuperpixelRun:
    """Writes `out/<name>.png`, a 16-bit label map, and `out/<name>.boundaries.jpg` for each image.

    Args:
        paths: Photographs and folders; with `annotations`, the one folder that they refer to.
        out: The output folder.
        method: As in `segment`, like `count` and `params`.
        annotations: Ground truth for `read_segmented_images`. Only its images are segmented.
        pictures: Whether to draw the boundaries.
    """

    def __init__(
        self,
        paths: Sequence[PathLike],
        out: PathLike,
        method: str,
        count: int,
        params: dict[str, Any] | None = None,
        annotations: PathLike | None = None,
        pictures: bool = True,
    ) -> None:
        self.out, self.pictures = Path(out), pictures
        self.method, self.count, self.params = method, count, params or {}
        check_settings(method, [count], self.params)
        self.images = _collect(paths, self.out, annotations)
        inputs = {path.resolve() for item in self.images for path in (item.path, *item.files)}
        if annotations is not None and self.out.resolve() == Path(annotations).resolve():
            raise InputError(f"{out} holds the ground truth: choose another folder for the output")
        for file in (file for item in self.images for file in self._outputs(item)):
            if file.resolve() in inputs:
                raise InputError(f"{file} is an input: choose another folder for the output")

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Quality | InputError | None]:
        """Work through the images. Each gives its measures, if any, or why it cannot be read."""
        progress = self.out / PROGRESS
        done = set(progress.read_text().split()) if progress.exists() else set()
        settings, has_failed = superpixel_fingerprint(self.method, [self.count], self.params), False
        for item in self.images:
            try:
                image, truth = item.read() if item.annotated else (read_image(item.path), None)
            except InputError as error:
                has_failed = True
                yield error
                continue
            key, outputs = digest(settings, item.name, image, truth), self._outputs(item)
            if _stamp(key, outputs) in done:
                labels = read_label_maps(outputs[0])[0]
            else:
                labels = self._segment(Scene(image, item.path, _first(truth)))
                write_label_map(labels, outputs[0])
                if self.pictures:
                    with atomic_file(outputs[1]) as stream:
                        _preview(image, labels).save(stream, "JPEG", quality=90, subsampling=0)
                with progress.open("a") as lines:
                    lines.write(f"\n{_stamp(key, outputs)}")  # the line before may be cut short
            yield None if truth is None else measure(labels, GroundTruth(truth, item.objects()))
        remove_partials(file for item in self.images for file in self._outputs(item))
        if not has_failed:
            progress.unlink(missing_ok=True)

    def _segment(self, scene: Scene) -> np.ndarray:
        if min(self.count, scene.image[..., 0].size) > PNG_LABELS:
            raise InputError(f"a 16-bit PNG holds at most {PNG_LABELS} superpixels")
        return segment(scene, self.method, self.count, **self.params)

    def _outputs(self, item: SegmentedImage) -> list[Path]:
        endings = [".png", ".boundaries.jpg"] if self.pictures else [".png"]
        return [self.out / f"{item.name}{ending}" for ending in endings]


def _collect(
    paths: Sequence[PathLike], out: Path, annotations: PathLike | None
) -> list[SegmentedImage]:
    if annotations is None:
        return [SegmentedImage(*pair) for pair in name_images(paths, exclude=out).items()]
    if len(paths) != 1:
        raise InputError("with annotations, give the one folder that holds their images")
    found = read_segmented_images(paths[0], annotations)
    # An annotation file's names may be absolute or lead upwards; outputs must stay below `out`.
    full = [os.path.abspath(item.path) for item in found]
    base = os.path.commonpath([os.path.abspath(paths[0]), *map(os.path.dirname, full)])
    return [
        replace(item, name=os.path.relpath(path, base))
        for item, path in zip(found, full, strict=True)
    ]


def _first(truth: np.ndarray | None) -> Callable[[], np.ndarray] | None:
    return None if truth is None else lambda: truth[0]


def _stamp(key: str, outputs: list[Path]) -> str:
    """A line of the progress file: these inputs gave these files."""
    return digest(key, *(file.read_bytes() if file.is_file() else None for file in outputs))


def _preview(image: np.ndarray, labels: np.ndarray) -> Image.Image:
    """Lines are drawn after a large photograph is reduced, so that they stay visible."""
    picture = Image.fromarray(image)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    labels = resize_labels(labels, (picture.height, picture.width))
    return Image.fromarray(draw_boundaries(np.asarray(picture), labels))
