"""The photographs of a run, each with the id and name that its results carry."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from sampfx.io.annotations import Annotations, Id, read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.io.images.search import name_images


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


def sources_in(paths: Sequence[PathLike]) -> list[Source]:
    """The images that `name_images` finds.

    An id is a hash of the name, so it stays when other files come or go, and results never pass
    for those of an annotation file's images 1, 2, 3. It has the 53 bits that JSON readers keep.
    """
    return [
        Source(int(digest(os.fsencode(name)), 16) % 2**53, name, path, name)
        for name, path in name_images(paths).items()
    ]


def sources_of(annotation_file: PathLike, folders: Sequence[PathLike] = ()) -> list[Source]:
    """The images of a COCO or LVIS file under its ids, found as by `locate_images`."""
    return listed_sources(read_annotations(annotation_file, shapes="none"), folders)


def listed_sources(annotations: Annotations, folders: Sequence[PathLike] = ()) -> list[Source]:
    paths = locate_images(annotations, folders)
    base = os.path.commonpath([os.path.normpath(path.parent) for path in paths])
    return [
        Source(
            item.id, item.file_name, path, os.path.relpath(path, base), (item.height, item.width)
        )
        for item, path in zip(annotations.images, paths, strict=True)
    ]


def folders_of(sources: Sequence[Source]) -> list[str]:
    """The folders in which `locate_images` finds these photographs again by their names."""
    folders = set()
    for source in sources:
        depth = len(Path(source.file_name).parts)
        end = "/".join(source.path.parts[-depth:])
        # A name whose own folders lead nowhere was found without them.
        is_whole = normalize("NFC", end) == normalize("NFC", source.file_name)
        folders.add(str(source.path.parents[depth - 1 if is_whole else 0]))
    return sorted(folders)
