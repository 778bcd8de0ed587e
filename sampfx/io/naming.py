"""Short names for the files that a table compares."""

from collections.abc import Sequence
from pathlib import Path

from sampfx.errors import InputError


def shortest_names(paths: Sequence[Path], suffix: str) -> list[str]:
    """The shortest ends of absolute paths that tell them all apart, less a suffix."""
    for depth in range(1, max((len(path.parts) for path in paths), default=1) + 1):
        names = [Path(*path.parts[-depth:]).as_posix().removesuffix(suffix) for path in paths]
        if len(set(names)) == len(names):
            return names
    raise InputError(f"cannot tell these apart; name them: {', '.join(map(str, paths))}")
