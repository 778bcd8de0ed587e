"""The results of a run while it lasts: a file for each image, so that an interruption loses one.

A shard is a JSON list of one image's records in `OUT/shards/`. There, `index.json` gives the
format's version and the shards' order.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from sampfx.errors import InputError
from sampfx.io.digests import digest
from sampfx.io.ledger import SHARDS_FOLDER
from sampfx.io.results.writing import join_lists
from sampfx.io.versions import Versioned, check_version

VERSION = 1
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.json")


class _Index(Versioned):
    shards: list[str]


def shard_file(out: Path, key: str) -> Path:
    """`key` is any text that changes whenever the image's records would."""
    return out / SHARDS_FOLDER / f"{digest(ascii([VERSION, key]).encode())[:32]}.json"


def index_file(out: Path) -> Path:
    return out / SHARDS_FOLDER / "index.json"


def encode_index(shards: Iterable[Path]) -> bytes:
    return msgspec.json.encode(_Index(VERSION, [shard.name for shard in shards]))


def read_index(out: Path) -> list[Path]:
    """Return the path of every shard of the run, written or not."""
    index = index_file(out)
    text = index.read_bytes()
    try:
        check_version(index, msgspec.json.decode(text, type=Versioned).version, VERSION)
        names = msgspec.json.decode(text, type=_Index).shards
        if not all(map(SHARD_NAME.fullmatch, names)):
            raise msgspec.DecodeError("it lists other files")
    except msgspec.DecodeError as error:
        raise InputError(f"{index}: not an index of shards: {error}") from None
    return [index.with_name(name) for name in names]


def join_shards(shards: Sequence[Path], target: BinaryIO) -> None:
    """Write their records as one list. A shard that has vanished is an error."""
    if lost := [shard for shard in shards if not os.path.exists(shard)]:
        raise InputError(
            f"{lost[0].parent} lacks {len(lost)} of the shards that were written: "
            "all ranks must see this one folder, and no other run may use it"
        )
    join_lists((shard.read_bytes() for shard in shards), target)


def joined_size(shards: Iterable[Path]) -> int:
    """The bytes that these shards have when they are joined."""
    frame, separator = len(b"[]\n"), len(b",\n")
    items = [size for shard in shards if (size := shard.stat().st_size - frame)]
    return frame + sum(items) + separator * max(len(items) - 1, 0)
