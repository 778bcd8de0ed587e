"""Notice a weights file that a copy or a download has left incomplete."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

from sampfx.errors import InputError

_LFS_POINTER, _ZIP = b"version https://git-lfs", b"PK\x03\x04"
_SECTOR = 512  # the least that a disk loses


def check_intact(path: str | os.PathLike) -> None:
    """Refuse what can be seen without reading the tensors. Other faults are the reader's."""
    with open(path, "rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise InputError(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull`")
    if start.startswith(_ZIP) and not zipfile.is_zipfile(path):
        raise damaged(path)


def damaged(path: str | os.PathLike) -> InputError:
    return InputError(f"{path} is truncated or damaged: copy or download it again")


def breaks_off(path: Path) -> bool:
    """Whether a safetensors file, whose header is sound, turns into zeros within a tensor.

    A copy that reserves the file's space and then stops leaves it so. Tensors that are zero by
    design are so from their first value.
    """
    content = np.memmap(path, np.uint8, "r")
    start = 8 + int(content[:8].view("<u8")[0])
    header, data = json.loads(content[8:start].tobytes()), content[start:]
    if len(data) < _SECTOR or data[-_SECTOR:].any():
        return False
    header.pop("__metadata__", None)
    for entry in sorted(header.values(), key=lambda entry: entry["data_offsets"], reverse=True):
        if (tensor := data[slice(*entry["data_offsets"])]).any():
            return entry["dtype"].startswith(("F", "BF")) and not tensor[-8:].any()
    return True
