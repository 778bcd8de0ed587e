"""A photograph's proposals before any choice among them, so that another one costs no model.

A file holds the fields of `Proposals` by their names, so it has no record type of its own.
"""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sampfx.errors import InputError
from sampfx.io.ledger import CACHE_FOLDER
from sampfx.structures.masks import CompactMasks


def cache_file(out: Path, key: str) -> Path:
    """`key` is a digest of everything that decides the proposals."""
    return out / CACHE_FOLDER / f"{key[:32]}.json"


def encode_fields(found: Any) -> bytes:
    """All but the `preview`, which only a notebook shows."""
    names = [field.name for field in dataclasses.fields(found) if field.name != "preview"]
    return msgspec.json.encode({name: getattr(found, name) for name in names}, enc_hook=_plain)


def read_fields(file: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged."""
    try:
        fields = msgspec.json.decode(file.read_bytes(), type=dict)
        return {name: _restored(value) for name, value in fields.items()}
    except (OSError, msgspec.DecodeError, InputError, KeyError, TypeError, ValueError):
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, CompactMasks):
        return {"size": (value.height, value.width), "rles": value.to_rles()}
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.tolist()}
    return value.item()  # a number of numpy's


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        return tuple(value) if isinstance(value, list) else value
    if "rles" in value:
        return CompactMasks.from_rles(value["rles"], *value["size"])
    return np.array(value["values"], value["dtype"]).reshape(value["shape"])
