"""Digests of whatever decides a result, so that one which is stored is never used when stale."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sampfx
from sampfx.io.digests import digest, file_digest
from sampfx.io.versions import file_state
from sampfx.resources import weights_folder


def superpixel_fingerprint(method: str, counts: Sequence[int], params: Mapping[str, Any]) -> str:
    """A method's settings, with the weights and the stored maps that they name or imply."""
    parts = [sampfx.__version__, method, [*map(int, counts)], [*params], *params.values()]
    named = {os.fspath(file) for file in weights_folder().glob("*.safetensors")}
    named |= named_paths(counts, params)
    for name in sorted(named):
        if os.path.isfile(name):  # by content, since each machine may have a copy of its own
            parts.append(file_digest(name))
        elif os.path.isdir(name):
            parts.append([file_state(file) for file in sorted(Path(name).rglob("*"))])
    return digest(*parts)


def named_paths(counts: Sequence[int], params: Mapping[str, Any]) -> set[str]:
    """The files and folders that a method's parameters name."""
    named: set[str] = set()
    for value in params.values():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str | os.PathLike):
                text = os.path.expanduser(item)
                named.update(text.replace("{count}", str(count)) for count in counts)
    return set(filter(os.path.exists, named))
