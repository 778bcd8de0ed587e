"""The thesis' training, validation and test sets (its section 2.2.2), from the official files.

LVIS divides COCO's photographs anew, so that about half of its validation set is COCO's training
set. The test sets here are the thesis' own, and the other sets give way to them.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.io.limits import MAX_ANNOTATIONS_GB
from sampfx.io.text_files import map_json

SIZE = 5000
FOLDER = "annotations/thesis"
# The official file in annotations/ from which each set takes its records.
SOURCES = {
    "coco_train": "instances_train2014.json",
    "coco_val": "instances_val2014.json",
    "coco_test": "instances_val2014.json",
    "lvis_train": "lvis_v1_train.json",
    "lvis_val": "lvis_v1_val.json",
    "lvis_test": "lvis_v1_val.json",
}
OPTIONAL = "lvis_train"  # only DeepFH trains on it
# Both releases hold the same photographs under the same ids.
IMAGE_FOLDERS = "train2014", "val2014", "train2017", "val2017"
_IMAGE_NAME = re.compile(r"(?:COCO_(?:train|val)2014_)?(\d{12})\.jpg")


class WrittenSet(NamedTuple):
    """`left_out` counts the photographs that a training set has lost to the other sets."""

    path: Path
    images: int
    objects: int
    left_out: int


class _Image(msgspec.Struct):
    id: int


class _Object(msgspec.Struct):
    image_id: int


class _OfficialFile:
    """Its objects stay JSON text, since they would take gigabytes of memory once parsed."""

    def __init__(self, path: Path) -> None:
        expected = f"{path}: expected `images` and `annotations` with COCO's image ids"
        try:
            text = map_json(path, MAX_ANNOTATIONS_GB)
            self.fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            self.ids = {image.id for image in self._list("images", _Image)}
            self.owners = [item.image_id for item in self._list("annotations", _Object)]
        except msgspec.DecodeError as error:
            raise InputError(f"{expected}: {error}") from None
        if not self.owners:
            raise InputError(expected)

    def subset(self, ids: set[int], names: dict[int, str]) -> dict:
        """The content for the images of these ids, under new file names."""
        images = sorted(self._list("images", dict), key=lambda image: image["id"])
        objects = zip(self._list("annotations", msgspec.Raw), self.owners, strict=True)
        return self.fields | {
            "images": [x | {"file_name": names[x["id"]]} for x in images if x["id"] in ids],
            "annotations": [item for item, owner in objects if owner in ids],
        }

    def _list(self, field: str, kind: Any) -> list:
        return msgspec.json.decode(self.fields.get(field, b"[]"), type=list[kind])


def write_thesis_sets(
    root: PathLike, size: int = SIZE, overwrite: bool = False
) -> list[WrittenSet]:
    """Write an annotation file for each set into `FOLDER`, with file names relative to `root`.

    Args:
        root: Holds annotations/, and the folders of COCO's photographs of 2014 or of 2017.
        size: The photographs of each validation and test set.
    """
    root = Path(root)
    files = {name: root / "annotations" / source for name, source in SOURCES.items()}
    if not files[OPTIONAL].exists():
        del files[OPTIONAL]
    if missing := sorted({file.name for file in files.values() if not file.is_file()}):
        raise InputError(f"{root / 'annotations'} lacks {', '.join(missing)}")
    if not overwrite and (present := sorted((root / FOLDER).glob("*.json"))):
        raise InputError(f"{present[0]} exists: pass --overwrite to write the sets again")

    official = {file: _OfficialFile(file) for file in dict.fromkeys(files.values())}
    sets = choose_sets({name: official[file].ids for name, file in files.items()}, size)
    names = dict(_photographs(root))
    if absent := set().union(*sets.values()) - names.keys():
        raise InputError(
            f"{root}: {len(absent)} photographs, such as that of id {min(absent)}, are in none of "
            f"{', '.join(IMAGE_FOLDERS)}"
        )
    (root / FOLDER / f"{OPTIONAL}.json").unlink(missing_ok=True)  # it may not fit the new sets
    written = []
    for name, file in files.items():
        part, path = official[file].subset(sets[name], names), root / FOLDER / f"{name}.json"
        with atomic_file(path) as stream:
            stream.write(msgspec.json.encode(part))
        lost = len(official[file].ids - sets[name]) if name.endswith("train") else 0
        written.append(WrittenSet(path, len(part["images"]), len(part["annotations"]), lost))
    return written


def choose_sets(listed: dict[str, set[int]], size: int) -> dict[str, set[int]]:
    """The image ids of each set, from those that its official file lists.

    No photograph serves two of training, validation and testing.
    """
    if size < 1:
        raise InputError(f"a set needs at least one photograph; got a size of {size}")

    def first(ids: list[int], name: str) -> set[int]:
        if len(ids) < size:
            raise InputError(
                f"{SOURCES[name]} has {len(ids)} photographs for {name}, not {size}: "
                "choose a smaller --size"
            )
        return set(ids[:size])

    # By their ids, as in the authors' evaluation on COCO.
    sets = {name: first(sorted(listed[name]), name) for name in ("coco_test", "lvis_test")}
    for name in ("lvis_val", "coco_val"):
        # The thesis' draw is unknown. This one spares COCO's training set as far as it can.
        free = listed[name].difference(*sets.values())
        order = sorted(free, key=lambda key: (key in listed["coco_train"], digest(key)))
        sets[name] = first(order, name)
    held_out = set().union(*sets.values())
    for name in listed.keys() - sets.keys():
        sets[name] = listed[name] - held_out
        if not sets[name]:
            raise InputError(f"{SOURCES[name]} has no photograph left for {name}")
    return sets


def _photographs(root: Path) -> Iterator[tuple[int, str]]:
    for folder in IMAGE_FOLDERS:
        for name in os.listdir(root / folder) if (root / folder).is_dir() else ():
            if match := _IMAGE_NAME.fullmatch(name):
                yield int(match[1]), f"{folder}/{name}"
