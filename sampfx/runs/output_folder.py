"""The one store of runs: a locked folder that knows what was written there, and from what."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file, remove_partials, remove_partials_in
from sampfx.io.images import PathLike
from sampfx.io.ledger import CACHE_FOLDER, FOLDER, SHARDS_FOLDER, Ledger, unfinished_mark
from sampfx.runs.folder_migration import migrate_notes
from sampfx.runs.ranks import ALONE, Ranks
from sampfx.runs.sources import Source

logger = logging.getLogger(__name__)


class OutputFolder:
    """Enter it, `create` the files that it does not have yet, and `finish`.

    A run is refused before anything is changed. Commands may share a folder, one at a time, but no
    file. Results, shards, pictures, label maps and cached proposals are all kept in this way.

    Args:
        owner: The command. It replaces what it has written earlier, unless that was changed since.
        files: Every file below `path` that the run may write, but for those of the hidden cache.
        inputs: Files that are never replaced or deleted.
        overwrite: Replace any other of `files` too, and the results of other subjects.
        subjects: The inputs that the run gives results for. It is refused if that would cost the
            results which this command has there for others.
        sources: Further subjects: the photographs, with the names that their results carry.
    """

    def __init__(
        self,
        path: PathLike,
        owner: str,
        files: Collection[Path],
        inputs: Iterable[PathLike] = (),
        overwrite: bool = False,
        ranks: Ranks = ALONE,
        subjects: Iterable[PathLike] = (),
        sources: Sequence[Source] = (),
    ) -> None:
        self.path, self.owner, self.files = Path(path), owner, files
        self.inputs, self.overwrite, self.ranks = inputs, overwrite, ranks
        self.subjects, self.sources = [*subjects, *(source.path for source in sources)], sources
        self.mark = unfinished_mark(path, owner)

    def __enter__(self) -> "OutputFolder":
        with ExitStack() as stack:
            self.ranks.first(lambda: self._claim(stack))
            if self.ranks.index > 0:
                self.ledger = Ledger(self.path)
            self._release = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._release.close()

    def has(self, file: Path, key: str) -> bool:
        """Whether a file is there as it was created with this key."""
        note = self.ledger.current(file)
        return note is not None and (note.owner, note.key) == (self.owner, key)

    @contextmanager
    def create(
        self, file: Path, key: str = "", subjects: Iterable[PathLike] = (), **facts: object
    ) -> Iterator[BinaryIO]:
        """Open a file as `atomic_file` does.

        Args:
            key: A digest of whatever decides its content.
            subjects: The inputs that it holds results for.
            facts: Further fields of its `Note`.
        """
        self.mark.parent.mkdir(exist_ok=True)
        self.mark.touch()
        with atomic_file(file) as stream:
            yield stream
            stream.flush()
            facts |= {"key": key, "subjects": self.ledger.places(subjects)}
            note = self.ledger.describe(file, Path(stream.name), self.owner, **facts)
            self.ledger.append(file, note, self.ranks.index)

    def finish(self, kept: Collection[Path]) -> None:
        """Delete this command's other files. Only the first rank calls it, when all are done."""
        if self.ranks.count > 1:
            self.ledger = Ledger(self.path)
        stale = self.ledger.owned(self.owner).keys() - set(kept)
        remove_partials([*self.files, *stale])
        remove_partials_in(self.path / CACHE_FOLDER, self.path / SHARDS_FOLDER)
        for file in sorted(stale):
            is_changed = self.ledger.current(file) is None
            if _identity(file) in self._inputs or (is_changed and not self.ledger.is_hidden(file)):
                logger.warning("%s: kept from an earlier run, being changed or an input", file)
                continue
            file.unlink()
            with suppress(OSError):  # not empty
                for parent in file.relative_to(self.path).parents[:-1]:
                    (self.path / parent).rmdir()
        self.ledger.compact()
        self.mark.unlink(missing_ok=True)

    def _claim(self, stack: ExitStack) -> None:
        stack.enter_context(_locked(self.path))
        self.ledger, self._inputs = Ledger(self.path), _identities(self.inputs)
        is_migrated = migrate_notes(self.ledger, self.owner, self.files, self.sources)
        for file in filter(os.path.lexists, self.files):
            _refuse_input(file, self._inputs)
            if self.overwrite:
                continue
            if (note := self.ledger.current(file)) is None:
                known = file in self.ledger.notes
                raise _taken(file, "was changed after sampfx wrote it" if known else "exists")
            if note.owner != self.owner:
                raise _taken(file, f"belongs to a run of `sampfx {note.owner}`")
        if not self.overwrite and (lost := self._lost_subjects()):
            others = f" and {len(lost) - 1} more" * (len(lost) > 1)
            raise _taken(self.path, f"holds results for {lost[0]}{others}, which this run lacks")
        if is_migrated:
            self.ledger.compact()

    def _lost_subjects(self) -> list[str]:
        """The inputs whose results this run would replace or delete.

        A file that has been deleted since does not count if the run has any of the others. That is
        the same set, from which the user has weeded it.
        """
        coming = {os.path.realpath(subject) for subject in self.subjects}
        noted = self.ledger.subjects(self.owner)
        left = [places for places in noted if coming.isdisjoint(places)]
        if len(left) < len(noted):
            left = [places for places in left if any(map(os.path.exists, places))]
        return [whole for whole, _ in left]


def claim_file(file: Path, inputs: Iterable[PathLike], overwrite: bool = False) -> None:
    """Check an output of one file as `OutputFolder` does. Being whole or absent, it has no note."""
    if os.path.lexists(file):
        _refuse_input(file, _identities(inputs))
        if not overwrite:
            raise _taken(file, "exists")
    remove_partials([file])


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system holds the lock, so it ends with its process, however that ends."""
    notes = folder / FOLDER
    made = [path for path in (notes, *notes.parents) if not os.path.lexists(path)]
    notes.mkdir(parents=True, exist_ok=True)
    lock = FileLock(notes / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another run: wait, or write elsewhere") from None
    try:
        yield
    finally:
        with suppress(OSError):
            if os.listdir(notes) == ["lock"]:  # a run that has written nothing leaves nothing
                os.unlink(lock.lock_file)
                for path in made:
                    path.rmdir()
        lock.release()


def _taken(file: Path, reason: str) -> InputError:
    return InputError(f"{file} {reason}; write elsewhere, or pass --overwrite")


def _refuse_input(file: Path, inputs: Collection[tuple[int, int] | None]) -> None:
    if _identity(file) in inputs:
        raise InputError(f"{file} is an input and would be overwritten; write elsewhere")


def _identities(files: Iterable[PathLike]) -> set[tuple[int, int] | None]:
    return set(map(_identity, files)) - {None}


def _identity(file: PathLike) -> tuple[int, int] | None:
    """The same for every link to a file, and for every spelling of its name."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino
