"""The annotated photographs that a model adapts to, and the scale at which it should see them."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.level_fit import ADAPTIVE, ObjectSizes, advise
from sampfx.inference.views.tiles import Tiles
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    Id,
    load_annotation_file,
    read_annotations,
)
from sampfx.io.annotations.image_folders import locate_images, with_sizes
from sampfx.io.images import PathLike
from sampfx.structures.tiles import smallest_tile

logger = logging.getLogger(__name__)

# Masks that all fill so much of their boxes were drawn as rectangles.
FILLED = 0.97
# A few photographs seldom hold the smallest objects, so a small input must leave a margin. Tiles
# cost several passes, and are only for objects that the zoom would not find either.
HEADS_FOR_INPUT, HEADS_FOR_TILES = replace(ADAPTIVE, ample=8), replace(ADAPTIVE, ample=2)
MAX_TILES = 64


@dataclass(frozen=True)
class Examples:
    """Photographs with their objects.

    Attributes:
        classes: The name of each category id that has an object. A label is a position in it.
        has_masks: Otherwise each object's mask is its filled box.
    """

    images: Sequence[AnnotatedImage]
    paths: Sequence[Path]
    classes: dict[Id, str]
    has_masks: bool

    @property
    def object_count(self) -> int:
        return sum(int((~image.crowds).sum()) for image in self.images)

    def labels(self, image: AnnotatedImage) -> np.ndarray:
        """(N,) of its objects; -1 for a crowd, and for an object without a category."""
        labels = {str(key): label for label, key in enumerate(self.classes)}
        found = [labels.get(str(item.category_id), -1) for item in image.objects]
        return np.where(image.crowds, -1, np.array(found, np.int64))

    def scale(self) -> tuple[int, Tiles | None]:
        """The longer side of the network's input, and the tiles if the objects need any."""
        objects = ObjectSizes.of([(i.boxes[~i.crowds], i.height, i.width) for i in self.images])
        input_size = advise(objects, HEADS_FOR_INPUT).input_size
        if (tile := advise(objects, HEADS_FOR_TILES).tile) is None:
            return input_size, None
        sides = (smallest_tile(i.height, i.width, tile, MAX_TILES) for i in self.images)
        return input_size, Tiles(max(sides))

    def at_most(self, count: int) -> "Examples":
        """Photographs spread evenly over those with objects, and over the others."""
        is_empty = np.array([image.crowds.all() for image in self.images])
        full, empty = np.flatnonzero(~is_empty), np.flatnonzero(is_empty)
        room = count - min(len(empty), max(count - len(full), count // 4))
        kept = sorted([*_spread(full, room), *_spread(empty, count - room)])
        return replace(
            self, images=[self.images[n] for n in kept], paths=[self.paths[n] for n in kept]
        )


def read_examples(
    path: PathLike, folders: Sequence[PathLike] = (), crowds_as: CrowdsAs = None
) -> Examples:
    """Read a COCO or LVIS file, whose objects must lie in at least two photographs."""
    annotations, has_masks = _read_shapes(path, crowds_as)
    annotated = sum(not image.crowds.all() for image in annotations.images)
    if not annotated:
        raise InputError(f"{path}: it has only crowd regions, and no object")
    if annotated < 2:
        raise InputError(
            f"{path}: only one image has objects. Annotate at least two, so that what is learnt "
            "from one can be checked on another; five are a good start"
        )
    paths = locate_images(annotations, folders)
    if missing := [file for file in paths if not os.path.isfile(file)]:
        raise InputError(f"{path}: {len(missing)} images are missing: {missing[0]}")
    return Examples(with_sizes(annotations, paths).images, paths, _classes(annotations), has_masks)


def _read_shapes(path: PathLike, crowds_as: CrowdsAs) -> tuple[Annotations, bool]:
    """Masks only if every object has one: one that is left out would be learnt as background."""
    records = load_annotation_file(path).get("annotations")
    records = [r for r in records if isinstance(r, dict)] if isinstance(records, list) else []
    boxed = sum(bool(item.get("bbox")) and not item.get("segmentation") for item in records)
    if boxed:
        if boxed < len(records):
            logger.warning("%s: %d objects have no mask, so all count as boxes", path, boxed)
        return read_annotations(path, "boxes", crowds_as), False
    annotations = read_annotations(path, "masks", crowds_as)
    return annotations, not all(map(_are_rectangles, annotations.images))


def _are_rectangles(image: AnnotatedImage) -> bool:
    masks = image.masks()
    return bool((masks.areas >= FILLED * (masks.boxes[:, 2:] - masks.boxes[:, :2]).prod(1)).all())


def _classes(annotations: Annotations) -> dict[Id, str]:
    """In the file's order. Tools write one id as 7 and as "7", and may not list it at all."""
    objects = [item for image in annotations.images for item in image.objects if not item.crowd]
    used = {str(item.category_id): item.category_id for item in objects}
    listed = {key: name for key, name in annotations.categories.items() if str(key) in used}
    names = set(map(str, listed))
    others = {key: text for text, key in used.items() if key is not None and text not in names}
    return listed | others or {1: "object"}


def _spread(index: np.ndarray, count: int) -> np.ndarray:
    return index[np.linspace(0, len(index) - 1, min(count, len(index))).round().astype(int)]
