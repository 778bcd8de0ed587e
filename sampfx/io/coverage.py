"""Which inputs the outputs in a folder were made from, so that a run over others is noticed.

As with the ledger, each rank appends to a file of its own.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from sampfx.io.atomic import atomic_file
from sampfx.io.images import PathLike
from sampfx.io.ledger import FOLDER


class Coverage:
    """The inputs, such as photographs, whose results one command has in a folder.

    Each is noted by its whole path and by its path from the folder. So it is known again if the
    folder has moved, and also if both have moved together.
    """

    def __init__(self, folder: PathLike, owner: str) -> None:
        self.folder, self.owner = Path(os.path.realpath(folder)), owner

    def clear(self) -> None:
        for path in self._journals():
            path.unlink()

    def add(self, inputs: Iterable[PathLike], rank: int = 0) -> None:
        with open(self._journal(rank), "ab") as journal:
            journal.write(self._lines(inputs))

    def replace(self, inputs: Iterable[PathLike]) -> None:
        """Nobody else may be writing."""
        with atomic_file(self._journal(0)) as journal:
            journal.write(self._lines(inputs))
        for path in set(self._journals()) - {self._journal(0)}:
            path.unlink()

    def lost_to(
        self, inputs: Iterable[PathLike], unnoted: Callable[[], Iterable[PathLike]]
    ) -> list[str]:
        """The noted inputs whose results a run over these would replace or delete.

        A file that has been deleted since does not count if the run has any of the others. That is
        the same set, from which the user has weeded it.

        Args:
            unnoted: Finds the earlier inputs if there is no note of them.
        """
        coming = set(map(os.path.realpath, inputs))
        noted = self._noted() or [(place, place) for place in map(os.path.realpath, unnoted())]
        left = [places for places in noted if coming.isdisjoint(places)]
        if len(left) < len(noted):
            left = [places for places in left if any(map(os.path.exists, places))]
        return [whole for whole, _ in left]

    def _noted(self) -> list[tuple[str, str]]:
        found = []
        for line in (line for file in self._journals() for line in file.read_bytes().splitlines()):
            with suppress(msgspec.DecodeError):  # a kill has cut it short
                whole, near = map(os.fsdecode, msgspec.json.decode(line, type=tuple[bytes, bytes]))
                found.append((whole, os.path.normpath(self.folder / near)))
        return list(dict.fromkeys(found))

    def _lines(self, inputs: Iterable[PathLike]) -> bytes:
        pairs = ((place, self._from_folder(place)) for place in map(os.path.realpath, inputs))
        return b"".join(b"\n" + msgspec.json.encode([*map(os.fsencode, pair)]) for pair in pairs)

    def _from_folder(self, place: str) -> str:
        is_same_drive = Path(place).drive == self.folder.drive
        return os.path.relpath(place, self.folder) if is_same_drive else place

    def _journal(self, rank: int) -> Path:
        return self.folder / FOLDER / f"{self.owner}.{rank}.inputs"

    def _journals(self) -> list[Path]:
        return sorted((self.folder / FOLDER).glob(f"{self.owner}.*.inputs"))
