"""The photographs of a run, each with the id and name that its results carry."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sampfx.io.annotations import Id, read_annotations
from sampfx.io.image_folders import locate_images
from sampfx.io.images import PathLike, name_images


@dataclass(frozen=True, slots=True)
class Source:
    """One photograph.

    Attributes:
        file_name: As its results state it.
        output_name: A relative path that stays inside any folder and is this file's alone.
        size: The (height, width) that annotations give for it.
    """

    image_id: Id
    file_name: str
    path: Path
    output_name: str
    size: tuple[int, int] | None = None


def sources_in(paths: Sequence[PathLike], exclude: PathLike | None = None) -> list[Source]:
    """The images that `name_images` finds.

    An id is a hash of the name, so it stays when other files come or go, and results never pass
    for those of an annotation file's images 1, 2, 3. It has the 53 bits that JSON readers keep.
    """
    return [
        Source(int(hashlib.sha256(os.fsencode(name)).hexdigest(), 16) % 2**53, name, path, name)
        for name, path in name_images(paths, exclude).items()
    ]


def sources_of(annotation_file: PathLike, folders: Sequence[PathLike] = ()) -> list[Source]:
    """The images of a COCO or LVIS file under its ids, found as by `locate_images`."""
    annotations = read_annotations(annotation_file, shapes="none")
    paths = locate_images(annotations, folders)
    base = os.path.commonpath([os.path.normpath(path.parent) for path in paths])
    return [
        Source(
            item.id, item.file_name, path, os.path.relpath(path, base), (item.height, item.width)
        )
        for item, path in zip(annotations.images, paths, strict=True)
    ]
