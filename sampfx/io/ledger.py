"""What sampfx has written into a folder, as noted in that folder's hidden `.sampfx/`.

Each rank appends to a file of its own, since appending is not atomic on a network's file system.
A note is made before its file takes its name, so no kill leaves a file of ours without one.
"""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.io.digests import file_digest
from sampfx.io.versions import check_version

FOLDER = ".sampfx"
VERSION = 1


class _Version(msgspec.Struct, gc=False):
    version: int


class Note(_Version, omit_defaults=True, gc=False):
    """One state in which a file was written.

    Attributes:
        name: The path from the folder, with forward slashes.
        owner: The command that wrote it.
        time: Of modification, in nanoseconds. It spares reading a file that has not been touched.
        key: A digest of whatever decided its content.
        lacks: Of results, the names of the photographs that could not be done.
        photographs: Of results, the folders in which their photographs lay.
    """

    name: bytes  # which need not be Unicode
    owner: str
    size: int
    time: int
    digest: str
    key: str = ""
    lacks: list[bytes] = []
    photographs: list[bytes] = []


class Ledger:
    """The notes of one folder, by the paths of their files. A folder without any has none."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder)
        self.notes: dict[Path, list[Note]] = defaultdict(list)
        for journal in self._journals():
            for line in journal.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a kill has cut it short
                    version = msgspec.json.decode(line, type=_Version).version
                    check_version(journal, version, VERSION)
                    note = msgspec.json.decode(line, type=Note)
                    name = Path(os.fsdecode(note.name))
                    if not name.is_absolute() and ".." not in name.parts:
                        self.notes[self.folder / name].append(note)

    def current(self, path: Path) -> Note | None:
        """The note of a file that is still as it was written."""
        if path not in self.notes or not os.path.isfile(path):
            return None
        status = path.stat()
        alike = [note for note in reversed(self.notes[path]) if note.size == status.st_size]
        if untouched := [note for note in alike if note.time == status.st_mtime_ns]:
            return untouched[0]
        digest = file_digest(path) if alike else None
        return next((note for note in alike if note.digest == digest), None)

    def describe(self, path: Path, content: Path, owner: str, **facts: object) -> Note:
        """Make the note for `path`, whose bytes are in the file `content` for now."""
        name, status = os.fsencode(path.relative_to(self.folder).as_posix()), content.stat()
        state = status.st_size, status.st_mtime_ns, file_digest(content)
        return msgspec.structs.replace(Note(VERSION, name, owner, *state), **facts)

    def append(self, path: Path, note: Note, rank: int = 0) -> None:
        with open(self.folder / FOLDER / f"{rank}.jsonl", "ab") as journal:
            journal.write(b"\n" + msgspec.json.encode(note))  # the line before may be cut short
        self.notes[path].append(note)

    def compact(self) -> None:
        """Keep one note for each file that exists. Nobody else may be writing."""
        first = self.folder / FOLDER / "0.jsonl"
        with atomic_file(first) as file:
            for path, notes in self.notes.items():
                if os.path.lexists(path):
                    file.write(msgspec.json.encode(self.current(path) or notes[-1]) + b"\n")
        for journal in set(self._journals()) - {first}:
            journal.unlink()

    def _journals(self) -> list[Path]:
        return sorted((self.folder / FOLDER).glob("*.jsonl"))


def unfinished_mark(folder: str | os.PathLike, owner: str) -> Path:
    """The file that exists from a run's first output until its end."""
    return Path(folder, FOLDER, f"{owner}.unfinished")


def check_finished(folder: str | os.PathLike, owner: str) -> None:
    """Refuse a folder in which a run's files may be mixed with those of an earlier one."""
    if unfinished_mark(folder, owner).exists():
        raise InputError(f"{folder}: its run is unfinished; run `sampfx {owner}` again to go on")
