"""Files that are whole or absent, whatever stops the writing."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sampfx.io.digests import digest

PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}-[0-9a-f]{32}\.partial")

# Opens a file that is to be whole or absent, as `atomic_file` does.
Create = Callable[[Path], AbstractContextManager[BinaryIO]]


@contextmanager
def atomic_file(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Open a file for writing that takes its name only once it is whole.

    Until then it is hidden, and its name ends in `PARTIAL`. Only a killed process leaves it so.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_stem(path.name)}-{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(paths: Iterable[str | os.PathLike]) -> None:
    """Delete what killed processes left of these files. Nobody may be writing them now."""
    stems = defaultdict(set)
    for folder, name in map(os.path.split, paths):
        stems[folder].add(_stem(name))
    for folder, wanted in stems.items():
        with suppress(FileNotFoundError, NotADirectoryError):
            for name in os.listdir(folder or "."):
                if name.endswith(PARTIAL) and name.partition("-")[0] in wanted:
                    os.unlink(os.path.join(folder, name))


def remove_partials_in(*folders: Path) -> None:
    """Delete what killed processes left of any file in these folders. Nobody may be writing."""
    for file in [file for folder in folders for file in folder.glob(f".*{PARTIAL}")]:
        if _PARTIAL_NAME.fullmatch(file.name):
            file.unlink()


def _stem(name: str) -> str:
    # Not the name itself, which may be as long as a name can be.
    return "." + digest(os.fsencode(name))[:16]
