"""Write proposals in COCO's result format: a JSON list of records.

A long run writes one such list per image into `OUT/shards/`, whose `index.json` gives the
format's version and the shards' order, and joins them into `OUT/proposals.json` at its end.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from sampfx.errors import InputError
from sampfx.io.atomic import Create, atomic_file, remove_partials
from sampfx.io.digests import digest
from sampfx.io.naming import as_text
from sampfx.io.versions import check_version
from sampfx.structures.masks import CompactMasks

RESULTS_NAME = "proposals.json"
ORIGINAL_NAME = "original.json"  # the annotation file that was refined
PICTURES_FOLDER = "overlays"
SHARD_VERSION = 1
# Reading one file needs memory for a list of its records, so longer runs keep their shards.
MAX_IMAGES_WITHOUT_SHARDS = 1000

_SHARD_NAME = re.compile(r"[0-9a-f]{32}\.json")
_OUR_START = re.compile(
    rb'\[(\]\n|\{"image_id":[^,]+,"file_name":"([^"\\]|\\.)*","category_id":1,"score":[^,]+,"bbox":)'
)


class _Version(msgspec.Struct):
    version: int


class _Index(_Version, omit_defaults=True):
    shards: list[str]
    earlier: list[str] = []  # of runs that this one has superseded


def to_records(
    image_id: int | str,
    file_name: str,
    scores: ArrayLike,
    masks: CompactMasks | None,
    boxes: ArrayLike | None = None,
) -> list[dict[str, Any]]:
    """Make one image's records, of category 1. (N, 4) xyxy `boxes` default to the masks' own."""
    corners = masks.boxes if boxes is None and masks is not None else boxes
    xywh = np.asarray(corners).astype(np.float64).reshape(-1, 4)
    xywh[:, 2:] -= xywh[:, :2]
    name = as_text(file_name)
    records: list[dict[str, Any]] = [
        {"image_id": image_id, "file_name": name, "category_id": 1, "score": s, "bbox": box}
        for s, box in zip(np.asarray(scores).tolist(), xywh.tolist(), strict=True)
    ]
    if masks is not None:
        for record, rle in zip(records, masks.to_rles(), strict=True):
            record["segmentation"] = rle
    return records


def write_results(path: str | os.PathLike, images: Iterable[Sequence[dict[str, Any]]]) -> None:
    """Write each image's records as they come. A failure leaves an earlier file as it was."""
    lists = (json.dumps(records, separators=(",", ":"), allow_nan=False) for records in images)
    _join_lists(Path(path), (text.encode() for text in lists))


def has_our_layout(path: Path) -> bool:
    """Whether a file starts, byte for byte, as sampfx writes proposals."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_OUR_START.match(file.read(2**16)))


def joined_size(shards: Iterable[Path]) -> int:
    """The bytes that these shards have when they are joined."""
    frame, separator = len(b"[]\n"), len(b",\n")
    items = [size for shard in shards if (size := shard.stat().st_size - frame)]
    return frame + sum(items) + separator * max(len(items) - 1, 0)


def _join_lists(path: Path, lists: Iterable[bytes], create: Create = atomic_file) -> None:
    with create(path) as file:
        file.write(b"[")
        separator = b""
        for text in lists:
            if items := text.strip()[1:-1]:
                file.writelines([separator, items])
                separator = b",\n"
        file.write(b"]\n")


class ResultShards:
    """The progress of a run, one file an image, so that an interruption loses only one.

    An image's key is any text that changes whenever its records would: its id, its file's size
    and time, the weights, the settings. Several processes may write; one plans and merges.

        shards = ResultShards(out)
        shards.plan(keys)
        for key in keys:
            if not shards.has(key):
                shards.write(key, to_records(...))
        shards.merge()
    """

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder)
        self.index = self.folder / "shards" / "index.json"

    def check(self) -> None:
        """Fail before any work if the folder is another version's."""
        with suppress(FileNotFoundError, msgspec.DecodeError):  # `plan` replaces a damaged index
            self._read_index()

    def plan(self, keys: Iterable[str], create: Create = atomic_file) -> None:
        """State the run's images in order. Shards of other keys are no longer read."""
        names, earlier = dict.fromkeys(map(_shard_name, keys)), []
        with suppress(FileNotFoundError, msgspec.DecodeError):
            old = self._read_index()
            others = [self.index.with_name(n) for n in old.earlier + old.shards if n not in names]
            remove_partials(others)
            earlier = [path.name for path in others if path.exists()]
        with create(self.index) as file:
            file.write(msgspec.json.encode(_Index(SHARD_VERSION, list(names), earlier)))

    def planned(self) -> list[Path]:
        """Return the path of every shard of the run, written or not."""
        return [self.index.with_name(name) for name in self._checked_index().shards]

    def has(self, key: str) -> bool:
        return self.index.with_name(_shard_name(key)).exists()

    def write(self, key: str, records: Sequence[dict[str, Any]]) -> None:
        write_results(self.index.with_name(_shard_name(key)), [records])

    def discard(self, key: str) -> None:
        self.index.with_name(_shard_name(key)).unlink(missing_ok=True)

    def merge(self, failed: int | None = None, create: Create = atomic_file) -> Path:
        """Join the finished shards into `proposals.json`, and return its path.

        The shards stay if the run is long, or if images are missing, so that running again does
        only those. Shards of earlier runs are deleted, but no file that no index has listed.

        Args:
            failed: How many images are known to have no shard. If more lack one, nothing changes.
        """
        index, folder, target = self._checked_index(), self.index.parent, self.folder / RESULTS_NAME
        planned, present = index.shards, set(os.listdir(folder))
        finished = [name for name in planned if name in present]
        if failed is not None and (lost := len(planned) - len(finished) - failed) > 0:
            raise InputError(
                f"{folder} lacks {lost} of the shards that were written: "
                "all ranks must see this one folder, and no other run may use it"
            )
        remove_partials([target, self.index, *(folder / name for name in planned)])
        _join_lists(target, ((folder / name).read_bytes() for name in finished), create)
        is_whole = len(finished) == len(planned) <= MAX_IMAGES_WITHOUT_SHARDS
        for name in [*index.earlier, *([*finished, self.index.name] if is_whole else [])]:
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # not empty
            folder.rmdir()
        return target

    def _checked_index(self) -> _Index:
        try:
            return self._read_index()
        except msgspec.DecodeError as error:
            raise InputError(f"{self.index}: not an index of shards: {error}") from None

    def _read_index(self) -> _Index:
        text = self.index.read_bytes()
        check_version(self.index, msgspec.json.decode(text, type=_Version).version, SHARD_VERSION)
        index = msgspec.json.decode(text, type=_Index)
        if not all(map(_SHARD_NAME.fullmatch, index.shards + index.earlier)):
            raise msgspec.DecodeError("it lists other files")
        return index


def _shard_name(key: str) -> str:
    return digest(ascii([SHARD_VERSION, key]).encode())[:32] + ".json"
