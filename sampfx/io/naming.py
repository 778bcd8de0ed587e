"""The names of files as tables, results and messages show them."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from sampfx.errors import InputError


def natural_key(path: str | os.PathLike) -> list[tuple]:
    """Sorts names as a file manager does: `2.jpg` before `10.jpg`, and `a.jpg` before `B.jpg`."""
    key = []
    for name in Path(path).parts:
        pieces = os.path.splitext(unicodedata.normalize("NFD", name).casefold())
        stem, suffix = (
            [int(run) if n % 2 else run for n, run in enumerate(re.split(r"(\d+)", piece))]
            for piece in pieces
        )
        key.append((stem, suffix, name))
    return key


def shortest_names(paths: Sequence[Path], suffix: str) -> list[str]:
    """The shortest ends of absolute paths that tell them all apart, less a suffix."""
    for depth in range(1, max((len(path.parts) for path in paths), default=1) + 1):
        names = [Path(*path.parts[-depth:]).as_posix().removesuffix(suffix) for path in paths]
        if len(set(names)) == len(names):
            return names
    raise InputError(f"cannot tell these apart; name them: {', '.join(map(str, paths))}")


def as_text(name: str) -> str:
    """A file's name for JSON, which cannot hold bytes that are not Unicode."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def some_of(names: Sequence[object], shown: int = 10) -> str:
    """The first few, for a message."""
    return ", ".join(map(str, names[:shown])) + (", ..." if len(names) > shown else "")
