"""Segment many photographs into files, going on where an interrupted run stopped."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sampfx.errors import ImageError, InputError
from sampfx.evaluation.superpixels import GroundTruth, Quality, measure
from sampfx.io.annotations import CrowdsAs
from sampfx.io.digests import digest
from sampfx.io.image_search import name_images
from sampfx.io.images import PathLike, read_image
from sampfx.io.label_maps import PNG_LABELS, read_label_maps, write_label_map
from sampfx.io.segmentations import SegmentedImage, read_segmented_images
from sampfx.ops.regions import resize_labels
from sampfx.runs.fingerprints import named_paths, superpixel_fingerprint
from sampfx.runs.memory import within_memory
from sampfx.runs.output_folder import OutputFolder
from sampfx.superpixels import Scene, segment
from sampfx.superpixels.methods import check_settings
from sampfx.visualization.overlay import LONGEST_SIDE
from sampfx.visualization.superpixels import draw_boundaries

OLD_PROGRESS = ".superpixels-progress"  # of sampfx 0.1.0
PATH_PARAMETERS = "folder", "edge_path", "weights"
MAP, PICTURE = ".png", ".boundaries.jpg"


class SuperpixelRun:
    """Writes `out/<name>.png`, a 16-bit label map, and `out/<name>.boundaries.jpg` for each image.

    Args:
        paths: Photographs and folders; with `annotations`, the one folder that they refer to.
        out: The output folder.
        method: As in `segment`, like `count` and `params`.
        annotations: Ground truth for `read_segmented_images`. Only its images are segmented.
        pictures: Whether to draw the boundaries.
        overwrite: As for `OutputFolder`.
        crowds_as: As for `read_annotations`.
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
        overwrite: bool = False,
        crowds_as: CrowdsAs = None,
    ) -> None:
        self.out, self.pictures = Path(out), pictures
        self.method, self.count, self.params = method, count, params or {}
        check_settings(method, [count], self.params)
        self.images = _collect(paths, annotations, crowds_as)
        inputs = [path for item in self.images for path in (item.path, *item.files)]
        real = Path(os.path.realpath(out))
        stored = {key: self.params[key] for key in PATH_PARAMETERS if key in self.params}
        for given in filter(None, [annotations, *named_paths([count], stored)]):
            # There, a.jpg.png would hide the a.png that is read.
            if Path(os.path.realpath(given)) == real:
                raise InputError(f"{out} is an input: choose another folder for the output")
            if not real.is_relative_to(os.path.realpath(given)):
                inputs += [Path(given), *Path(given).rglob("*")]
        files = [file for item in self.images for file in self._outputs(item)]
        subjects = [item.path for item in self.images]
        self.folder = OutputFolder(
            out,
            "superpixels",
            files,
            inputs,
            overwrite,
            recognise=self._recognise,
            subjects=subjects,
        )

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Quality | InputError | None]:
        """Work through the images. Each gives its measures, if any, or why it cannot be read."""
        settings = superpixel_fingerprint(self.method, [self.count], self.params)
        with self.folder:
            done = []
            for item in self.images:
                try:
                    with within_memory(item.path):
                        quality = self._work(item, settings)
                except ImageError as error:
                    yield error
                else:
                    done.append(item)
                    yield quality
            if done:  # a run that fails outright changes nothing
                written = {file for item in done for file in self._outputs(item)}
                self.folder.finish(written, [item.path for item in done])

    def _work(self, item: SegmentedImage, settings: str) -> Quality | None:
        try:
            image, truth = item.read() if item.annotated else (read_image(item.path), None)
        except InputError as error:
            raise ImageError(str(error)) from None
        key, outputs = digest(settings, item.name, image, truth), self._outputs(item)
        if all(self.folder.has(file, key) for file in outputs):
            labels = read_label_maps(outputs[0])[0]
        else:
            labels = self._segment(Scene(image, item.path, _first(truth)))
            self.folder.covers(item.path)
            write_label_map(labels, outputs[0], partial(self.folder.create, key=key))
            if self.pictures:
                with self.folder.create(outputs[1], key=key) as stream:
                    _preview(image, labels).save(stream, "JPEG", quality=90, subsampling=0)
        return None if truth is None else measure(labels, GroundTruth(truth, item.objects()))

    def _recognise(self) -> dict[Path, str]:
        """The files of sampfx 0.1.0: those that have a picture, or all of an unfinished run."""
        is_unfinished = (self.out / OLD_PROGRESS).is_file()
        found = [self.out / OLD_PROGRESS]
        for item in self.images:
            pair = [self.out / f"{item.name}{ending}" for ending in (MAP, PICTURE)]
            found += pair if is_unfinished or pair[1].is_file() else []
        return dict.fromkeys(filter(Path.is_file, found), "")

    def _segment(self, scene: Scene) -> np.ndarray:
        if min(self.count, scene.image[..., 0].size) > PNG_LABELS:
            raise InputError(f"a 16-bit PNG holds at most {PNG_LABELS} superpixels")
        return segment(scene, self.method, self.count, **self.params)

    def _outputs(self, item: SegmentedImage) -> list[Path]:
        endings = [MAP, PICTURE] if self.pictures else [MAP]
        return [self.out / f"{item.name}{ending}" for ending in endings]


def _collect(
    paths: Sequence[PathLike], annotations: PathLike | None, crowds_as: CrowdsAs
) -> list[SegmentedImage]:
    if annotations is None:
        return [SegmentedImage(*pair) for pair in name_images(paths).items()]
    if len(paths) != 1:
        raise InputError("with annotations, give the one folder that holds their images")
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
