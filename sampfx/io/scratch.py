"""A folder for a long job's temporary files, which outlives a killed job only until the next."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX, SUFFIX = ".sampfx-", ".scratch"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Make a hidden folder in `parent`, and remove any there whose process has ended.

    The system holds a folder's lock, so that is free however its process has ended.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{PREFIX}*{SUFFIX}"):
        with suppress(OSError):  # it is in use, or another user's
            with FileLock(left / "lock", timeout=0):
                pass
            shutil.rmtree(left)
    with tempfile.TemporaryDirectory(SUFFIX, PREFIX, parent) as name, FileLock(Path(name, "lock")):
        yield Path(name)
