"""The content of a text or JSON file, in whichever Unicode encoding it was saved."""

import codecs
import json
import mmap
import os
import re

from sampfx.errors import InputError
from sampfx.io.images import PathLike, naming_errors
from sampfx.io.limits import MAX_LABEL_MAP_GB, check_byte_count, open_within

_HEAD = 4096


def read_text(path: PathLike) -> str:
    """A small file, such as labels or a list of names."""
    with naming_errors(path), open_within(path, MAX_LABEL_MAP_GB) as file:
        return (content := file.read()).decode(json.detect_encoding(content))


def map_json(path: PathLike, gigabytes: int) -> memoryview:
    """Return a file's content as UTF-8 without a byte order mark. UTF-8 is mapped, not loaded."""
    try:
        with open(path, "rb") as file:
            # A pipe, like an empty file, has no size and cannot be mapped.
            size = os.fstat(file.fileno()).st_size
            check_byte_count(size, gigabytes)
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else file.read()
        head = data[:_HEAD]
        encoding = json.detect_encoding(head)
        # Binary files, such as videos, pass for UTF-16 or UTF-32 by their zeros.
        if encoding.startswith("utf-8") or not re.match(r"\s*[\[{]", _decoded(head)):
            return memoryview(data)[3 if head.startswith(codecs.BOM_UTF8) else 0 :]
        return memoryview(str(data, encoding).encode())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def starts_an_object(content: bytes | memoryview) -> bool:
    """Whether JSON text is an object, as annotations are. Results are a list."""
    return _decoded(bytes(content[:_HEAD])).lstrip().startswith("{")


def _decoded(head: bytes) -> str:
    return head.decode(json.detect_encoding(head), errors="replace")
