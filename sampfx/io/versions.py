"""What tells whether something stored is still valid: a format's version, and a file's state."""

import os

import msgspec

from sampfx.errors import InputError


class Versioned(msgspec.Struct, gc=False):
    """What is read first of a stored JSON object, since its other fields depend on it."""

    version: int


def check_version(path: str | os.PathLike, found: object, *readable: int) -> None:
    """Refuse a file of another format version than those that this sampfx reads."""
    if found not in readable:
        known = " and ".join(map(str, readable))
        raise InputError(f"{path} has format version {found}, and this sampfx reads {known}")


def file_state(path: str | os.PathLike) -> tuple[int, ...]:
    """Numbers that change whenever the file does. There are none if it cannot be reached."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    # A copy can keep the time of modification; that of the last change it cannot.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
