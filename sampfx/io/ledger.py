"""What sampfx has written into a folder, as noted in that folder's hidden `.sampfx/`.

Each rank appends to a file of its own, since appending is not atomic on a network's file system.
A note is made before its file takes its name, so no kill leaves a file of ours without one.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.io.digests import file_digest
from sampfx.io.versions import Versioned, check_version

VERSION = 2
# The layout of an output folder.
FOLDER = ".sampfx"
CACHE_FOLDER = f"{FOLDER}/proposals"
SHARDS_FOLDER = "shards"
PICTURES_FOLDER = "overlays"
RESULTS_NAME = "proposals.json"
ORIGINAL_NAME = "original.json"  # the annotation file that was refined

# An input's whole path, and its path from the folder. So it is known again if the folder has moved,
# and also if both have moved together.
Place = tuple[bytes, bytes]


class Note(Versioned, omit_defaults=True, gc=False):
    """One state in which a file was written.

    Attributes:
        name: The path from the folder, with forward slashes.
        owner: The command that wrote it.
        time: Of modification, in nanoseconds. It spares reading a file that has not been touched.
        key: A digest of whatever decided its content.
        subjects: The inputs, such as photographs, that it holds results for.
        lacks: Of results, the names of the photographs that could not be done.
        photographs: Of results, the folders in which their photographs lay.
    """

    name: bytes  # which need not be Unicode
    owner: str
    size: int
    time: int
    digest: str
    key: str = ""
    subjects: list[Place] = []
    lacks: list[bytes] = []
    photographs: list[bytes] = []


class Ledger:
    """The notes of one folder, by the paths of their files. A folder without any has none."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.folder = Path(folder)
        self._real = Path(os.path.realpath(folder))
        self.notes: dict[Path, list[Note]] = defaultdict(list)
        for journal in self._journals():
            for line in journal.read_bytes().splitlines():
                with suppress(msgspec.DecodeError):  # a kill has cut it short
                    version = msgspec.json.decode(line, type=Versioned).version
                    check_version(journal, version, 1, VERSION)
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
        note = next((note for note in alike if note.digest == digest), None)
        if note is not None:  # a copy of the file, which need not be read again
            note = msgspec.structs.replace(note, time=status.st_mtime_ns)
            self.notes[path].append(note)
        return note

    def latest(self, path: Path) -> Note | None:
        """The note of a file, also if it has been changed since."""
        return self.current(path) or (self.notes[path][-1] if path in self.notes else None)

    def owned(self, owner: str) -> dict[Path, Note]:
        """The files that are there and that this command has written last, changed or not."""
        some = [path for path, notes in self.notes.items() if owner in {n.owner for n in notes}]
        notes = {path: self.latest(path) for path in some if os.path.lexists(path)}
        return {path: note for path, note in notes.items() if note and note.owner == owner}

    def subjects(self, owner: str) -> list[tuple[str, str]]:
        """The two paths that each input of this command's files may have now."""
        places = (place for note in self.owned(owner).values() for place in note.subjects)
        return [
            (os.fsdecode(whole), os.path.normpath(self._real / os.fsdecode(near)))
            for whole, near in dict.fromkeys(places)
        ]

    def places(self, inputs: Iterable[str | os.PathLike]) -> list[Place]:
        def near(whole: str) -> str:
            is_same_drive = Path(whole).drive == self._real.drive
            return os.path.relpath(whole, self._real) if is_same_drive else whole

        wholes = map(os.path.realpath, inputs)
        return [(os.fsencode(whole), os.fsencode(near(whole))) for whole in wholes]

    def is_hidden(self, path: Path) -> bool:
        """Whether a file is among the notes, and so of no use to anyone but sampfx."""
        return path.is_relative_to(self.folder / FOLDER)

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
            for path in filter(os.path.lexists, self.notes):
                file.write(msgspec.json.encode(self.latest(path)) + b"\n")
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
