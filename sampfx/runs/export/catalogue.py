"""What an export lists beside the results: the images, their files, and the classes."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sampfx.errors import ImagesNotFoundError, InputError
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    Id,
    load_annotation_file,
    read_annotations,
)
from sampfx.io.annotations.image_folders import locate_images, with_sizes
from sampfx.io.images import PathLike, read_image
from sampfx.io.ledger import ORIGINAL_NAME, RESULTS_NAME
from sampfx.io.limits import check_size
from sampfx.io.naming import some_of
from sampfx.io.results import ImageResults, Rle, find_origin, read_results
from sampfx.runs.without_results import images_without_results

logger = logging.getLogger(__name__)

_LIST_IMAGES = "pass --annotations with the COCO file that lists the images"


@dataclass(frozen=True)
class Catalogue:
    """The images and categories to write.

    Attributes:
        folders: Of the photographs, as the user has named them.
        run_folders: Those in which the run found its photographs.
        refined: If the results are the refined annotations of `listing.path`, their positions.
    """

    listing: Annotations
    folders: Sequence[PathLike]
    run_folders: Sequence[Path]
    refined: set[int]

    def photographs(self) -> list[Path]:
        """As `locate_images` finds them."""
        return locate_images(self.listing, self.folders or self.run_folders)

    def photographs_if_found(self) -> list[Path] | None:
        """None if they were only looked for, and are not there."""
        try:
            return self.photographs()
        except ImagesNotFoundError:
            if self.folders:
                raise
            return None


def read_catalogue(
    results: Path, annotations: PathLike | None, folders: Sequence[PathLike], needs_sizes: bool
) -> Catalogue:
    """Make a pass over the results. `needs_sizes` reads photographs where nothing else has one."""
    origin = find_origin(results)
    names: dict[Id, str] = {}
    used: set[Id] = set()
    refined: set[int] = set()
    own: list[ImageResults] = []
    states_sizes = True
    for result in read_results(results):
        for key, name in {(r.category_id, r.category_name) for r in result.records}:
            used.add(as_id(key))
            names |= {as_id(key): name} if name else {}
        refined.update(r.annotation for r in result.records if r.annotation is not None)
        states_sizes &= isinstance(result.records[0].segmentation, Rle)
        needs_sizes |= result.has_masks  # polygons state none
        own.append(replace(result, records=result.records[:1]))

    original = (results if results.is_dir() else results.parent) / ORIGINAL_NAME
    if refined and (results.is_dir() or results.name == RESULTS_NAME) and original.is_file():
        annotations = original
    run_folders = origin.photographs if all(map(Path.is_dir, origin.photographs)) else ()
    if annotations:
        listing = read_annotations(annotations, shapes="none")
    else:
        listing, refined = _own_listing(results, own, folders or run_folders), set()
        if origin.lacks:
            logger.warning(
                "%s: left out what its run could not do: %s", results, some_of(origin.lacks)
            )

    # A name in the results wins: the listing may use its id for another class.
    named = {as_id(key): name for key, name in listing.categories.items()} | names
    categories = {key: str(key) for key in used} | named
    if not names and used <= {1} and (origin.is_ours or 1 not in named):
        categories = _class_of_proposals(listing, named)
    categories = dict(sorted(categories.items(), key=lambda p: (isinstance(p[0], str), p[0])))
    catalogue = Catalogue(replace(listing, categories=categories), folders, run_folders, refined)
    return _with_sizes(catalogue, states_sizes) if needs_sizes else catalogue


def as_id(category: float | str | None) -> Id:
    """Make 7, 7.0 and "7" one category. Results without any have that of proposals."""
    text = "1" if category is None else str(category).removesuffix(".0")
    return int(text) if text.isdecimal() else text


def relative_names(images: Sequence[AnnotatedImage]) -> list[str]:
    """File names that stay within a folder, though the stated ones are absolute or lead upwards."""
    names = [os.path.normpath(image.file_name) for image in images]
    if any(os.path.isabs(name) or ".." in Path(name).parts for name in names):
        base = os.path.commonpath([os.path.dirname(os.path.abspath(name)) for name in names])
        names = [os.path.relpath(name, base) for name in names]
    return names


def check_distinct(names: Sequence[str], listing: Annotations) -> None:
    """Refuse two images that a format gives one name."""
    by_name: dict[str, AnnotatedImage] = {}
    for name, image in zip(names, listing.images, strict=True):
        if (other := by_name.setdefault(name, image)) is not image:
            both = f"{other.file_name} and {image.file_name}"
            raise InputError(f"{listing.path}: {both} would both be called {name}; rename one")


def _class_of_proposals(listing: Annotations, named: dict[Id, str]) -> dict[Id, str]:
    """Their category 1 is any object, though a file of many classes may well call it "person"."""
    if set(named) == {0, 1}:  # Roboflow lists its project as category 0, above the one class
        listed = load_annotation_file(listing.path)["categories"]
        if {item.get("name") for item in listed if as_id(item["id"]) == 0} & {
            item.get("supercategory") for item in listed if as_id(item["id"]) == 1
        }:
            return named
    return named if set(named) == {1} else {1: "object"}


def _with_sizes(catalogue: Catalogue, results_state_sizes: bool) -> Catalogue:
    images = catalogue.listing.images
    if all(image.height for image in images):
        return catalogue
    paths = catalogue.photographs_if_found() if results_state_sizes else catalogue.photographs()
    if paths is None:
        return catalogue
    return replace(catalogue, listing=with_sizes(catalogue.listing, paths))


def _own_listing(
    results: Path, own: list[ImageResults], folders: Sequence[PathLike]
) -> Annotations:
    """The images that the results name, and then those in which their run found nothing."""
    images = [*map(_own_image, own)]
    names = {image.file_name for image in images}  # someone may have added results by hand
    if empty := [item for item in images_without_results(results) if item.file_name not in names]:
        count = len(images)
        with suppress(ImagesNotFoundError):  # only their files tell their sizes
            paths = locate_images(Annotations(results, [*images, *empty], {}), folders)[count:]
            for image, path in zip(empty, paths, strict=True):
                with suppress(InputError):
                    images.append(image.of_size(*read_image(path).shape[:2]))
        if lost := count + len(empty) - len(images):
            message = "%s: left out %d images without results, whose files cannot be read"
            logger.warning(message, results, lost)
    if not images:
        raise InputError(f"{results} has no results. To list its images, pass --annotations")
    if len({image.id for image in images}) < len(images):  # the results of several runs
        images = [replace(image, id=number) for number, image in enumerate(images, 1)]
    return Annotations(results, images, {})


def _own_image(result: ImageResults) -> AnnotatedImage:
    """The image as its first result describes it. Without an RLE, its size is 0x0."""
    first, key = result.records[0], result.image_id
    if not first.file_name:
        raise InputError(f"{result.path}: image {key!r} has no `file_name`; {_LIST_IMAGES}")
    height = width = 0
    if isinstance(rle := first.segmentation, Rle):
        height, width = int(rle.size.height), int(rle.size.width)
        try:
            check_size(height, width)
        except InputError as error:
            raise InputError(f"{result.path}: image {key!r}: {error}") from None
    key = key if isinstance(key, str) else int(key)
    return AnnotatedImage(key, first.file_name.replace("\\", "/"), height, width)
