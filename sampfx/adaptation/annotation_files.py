"""Read one or several COCO files as one set of examples.

Each file numbers its images and categories by itself, and tools copy and rename photographs. So an
image is known by its content, and a class by its name.
"""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sampfx.adaptation.examples import Examples
from sampfx.errors import ImagesNotFoundError, InputError
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    Id,
    load_annotation_file,
    read_annotations,
)
from sampfx.io.annotations.image_folders import locate_images, with_sizes
from sampfx.io.digests import file_digest
from sampfx.io.images import PathLike

logger = logging.getLogger(__name__)

# Masks that all fill so much of their boxes were drawn as rectangles.
FILLED = 0.97
# What an export calls the objects of a model without classes.
NO_CLASS = "object"


@dataclass(frozen=True)
class _File:
    """A file's images that teach, their photographs, and the names of the categories in use."""

    images: Sequence[AnnotatedImage]
    paths: Sequence[Path]
    names: dict[Id, str]
    has_masks: bool


def read_examples(
    files: Sequence[PathLike],
    folders: Sequence[PathLike] = (),
    crowds_as: CrowdsAs = None,
    empty_is_background: bool = False,
) -> Examples:
    """The objects must lie in at least two photographs. The arguments are those of `adapt`."""
    if not files:
        raise InputError("adapt needs an annotation file")
    read = []
    for n, path in enumerate(files):
        # Several rounds often have a folder each, in which the same names mean other photographs.
        own = [folders[n : n + 1]] if len(folders) == len(files) else []
        places = [*own, folders, ()] if len(files) > 1 else [folders]
        read.append(_read_file(path, places, crowds_as, empty_is_background))
    classes, images = _with_common_classes(read)
    paths = [path for file in read for path in file.paths]
    kept = _last_of_each(paths)
    if repeats := len(paths) - len(kept):
        logger.warning("%d images are listed again: their last annotations count", repeats)
    images, paths = [images[n] for n in kept], [paths[n] for n in kept]
    used = {item.category_id for image in images for item in image.objects if not item.crowd}
    classes = {key: name for key, name in classes.items() if key in used} or {1: NO_CLASS}
    examples = Examples(images, paths, classes, all(file.has_masks for file in read))

    annotated, which = (examples.counts > 0).sum(), ", ".join(map(str, files))
    if not annotated:
        raise InputError(f"{which}: it has only crowd regions, and no object")
    if annotated < 2:
        raise InputError(
            f"{which}: only one image has objects. Annotate at least two, so that what is learnt "
            "from one can be checked on another; five are a good start"
        )
    return examples


def _read_file(
    path: PathLike, places: list[Sequence[PathLike]], crowds_as: CrowdsAs, keeps_empty: bool
) -> _File:
    annotations, has_masks = _read_shapes(path, crowds_as)
    images = [image for image in annotations.images if image.objects or keeps_empty]
    if count := len(annotations.images) - len(images):
        advice = "If they hold none of your objects, --empty-is-background learns from them"
        logger.warning("%s: left out %d images without annotations. %s", path, count, advice)
    annotations = replace(annotations, images=images)
    paths = _photographs(annotations, places)
    return _File(with_sizes(annotations, paths).images, paths, _names(annotations), has_masks)


def _photographs(annotations: Annotations, places: list[Sequence[PathLike]]) -> list[Path]:
    """From the first list of folders that has them all. An empty list is the file's vicinity."""
    errors: list[InputError] = []
    for folders in places:
        try:
            paths = locate_images(annotations, folders)
        except ImagesNotFoundError as error:
            errors.append(error)
            continue
        if not (missing := [file for file in paths if not os.path.isfile(file)]):
            return paths
        message = f"{annotations.path}: {len(missing)} images are missing: {missing[0]}"
        errors.insert(0, InputError(message))
    raise errors[0]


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


def _names(annotations: Annotations) -> dict[Id, str]:
    """In the file's order. Tools write one id as 7 and as "7", and may not list it at all."""
    objects = [item for image in annotations.images for item in image.objects if not item.crowd]
    used = {str(item.category_id): item.category_id for item in objects}
    listed = {key: name for key, name in annotations.categories.items() if str(key) in used}
    names = set(map(str, listed))
    others = {key: text for text, key in used.items() if key is not None and text not in names}
    return listed | others


def _with_common_classes(files: Sequence[_File]) -> tuple[dict[Id, str], list[AnnotatedImage]]:
    """A class keeps its first id, unless an earlier class has that. Returns all images too."""
    classes: dict[Id, str] = {}
    images = []
    any_named = any(set(file.names.values()) - {NO_CLASS} for file in files)
    for file in files:
        is_classless = any_named and set(file.names.values()) == {NO_CLASS}
        names = {} if is_classless else file.names
        ids = {str(key): _class_id(classes, key, name) for key, name in names.items()}
        for image in file.images:
            objects = [replace(x, category_id=ids.get(str(x.category_id))) for x in image.objects]
            images.append(replace(image, objects=objects))
    return classes, images


def _class_id(classes: dict[Id, str], key: Id, name: str) -> Id:
    """That of a file's category among the `classes`, to which a new one is added."""
    taken = {str(known): known for known in classes}
    for known, other in classes.items():
        if other.strip().casefold() == name.strip().casefold():
            return known
    if str(key) in taken:
        if name == str(key):  # the file gives it no name
            return taken[name]
        key = max((int(text) for text in taken if text.isdecimal()), default=0) + 1
    classes[key] = name
    return key


def _last_of_each(paths: Sequence[Path]) -> list[int]:
    """The rising positions of the files of which no later one is a copy."""
    sizes = [path.stat().st_size for path in paths]
    counts, last = Counter(sizes), {}
    for n, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        last[size, counts[size] > 1 and file_digest(path)] = n
    return sorted(last.values())
