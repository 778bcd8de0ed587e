"""A COCO annotation file, put together from a data set in another layout."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.io.limits import MAX_ANNOTATIONS_GB
from sampfx.io.text_files import map_json


@dataclass
class Conversion:
    """The records so far.

    Attributes:
        root: File names are relative to it.
        inputs: Every file that was read.
    """

    root: Path
    inputs: list[Path] = field(default_factory=list)
    images: list[dict[str, Any]] = field(default_factory=list)
    objects: list[dict[str, Any]] = field(default_factory=list)
    categories: Mapping[int, str] = field(default_factory=dict)

    def add(self, image: Path, size: tuple[int, ...], objects: Iterable[dict[str, Any]]) -> None:
        """Add a photograph of a (height, width). Its records lack only ids and `iscrowd`."""
        name, key = Path(os.path.relpath(image, self.root)).as_posix(), len(self.images) + 1
        self.inputs.append(image)
        self.images.append({"id": key, "file_name": name, "height": size[0], "width": size[1]})
        for item in objects:
            self.objects.append({"id": len(self.objects) + 1, "image_id": key, "iscrowd": 0} | item)

    def add_map(
        self, file: Path, shape: tuple[int, ...], image: Path, size: tuple[int, ...]
    ) -> None:
        """Note a map as an input. Its shape must be the size of its photograph."""
        if shape != size:
            sizes = (f"{width}x{height}" for height, width in (shape, size))
            raise InputError(f"{file} is {next(sizes)}, but the upright {image} is {next(sizes)}")
        self.inputs.append(file)

    def check(self) -> None:
        if not self.objects:
            raise InputError(f"{self.root}: it holds no annotated object in this layout")

    def write(self, out: PathLike) -> None:
        """An existing file is replaced only if it is an earlier conversion that nobody edited."""
        self.check()
        categories = [{"id": key, "name": name} for key, name in sorted(self.categories.items())]
        content = {"images": self.images, "annotations": self.objects, "categories": categories}
        if os.path.exists(out):
            if any(os.path.samefile(out, path) for path in self.inputs):
                raise InputError(f"{out} is an input: choose another file for the output")
            if not _is_replaceable(out, content):
                raise InputError(
                    f"{out} exists, and was edited or not written by `sampfx convert`; "
                    "move it away, or choose another output"
                )
        with atomic_file(out) as file:
            file.write(json.dumps({"info": {"converted": _digest(content)}, **content}).encode())


def _is_replaceable(path: PathLike, content: dict[str, Any]) -> bool:
    try:
        old = json.loads(bytes(map_json(path, MAX_ANNOTATIONS_GB)))
        info = old.pop("info")
    except (ValueError, KeyError, TypeError, AttributeError):
        return False
    return info == {"converted": _digest(old)} or (not info and old == content)


def _digest(content: dict[str, Any]) -> str:
    return digest(json.dumps(content, sort_keys=True).encode())
