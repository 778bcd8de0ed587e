"""The one way to name data by its content."""

import hashlib
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A name for bytes, arrays, and values that their `repr` shows in full."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = part.shape
        state.update(part if isinstance(part, bytes) else ascii(part).encode() + b"\0")
    return state.hexdigest()
