"""The one way to name data by its content."""

import hashlib
import os
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A name for bytes, arrays, and values that their `repr` shows in full."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = part.shape
        state.update(part if isinstance(part, bytes | memoryview) else ascii(part).encode() + b"\0")
    return state.hexdigest()


def file_digest(path: str | os.PathLike) -> str:
    """The `digest` of a file's bytes, read in flat memory."""
    state = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**20):
            state.update(block)
    return state.hexdigest()
