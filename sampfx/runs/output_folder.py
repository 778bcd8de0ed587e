"""The owner of an output folder: its lock, what was written there, and whether that is whole."""

import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file, remove_partials
from sampfx.io.coverage import Coverage
from sampfx.io.images import PathLike
from sampfx.io.ledger import FOLDER, Ledger, unfinished_mark
from sampfx.runs.ranks import ALONE, Ranks

logger = logging.getLogger(__name__)


class OutputFolder:
    """Enter it, `create` files, and `finish`. It is refused before anything is changed.

    Commands may share a folder, one at a time, but no file.

    Args:
        owner: The command. It replaces what it has written earlier, unless that was changed since.
        files: Every file below `path` that the run may write.
        inputs: Files that are never replaced or deleted.
        overwrite: Replace any other of `files` too, and the results of other `subjects`.
        recognise: Finds the files that this command wrote without notes, as sampfx 0.1.0 did, each
            with its key if that is known.
        subjects: The inputs that the run gives results for, each of which it then `covers`. It is
            refused if that would cost the results which this command has there for others.
        earlier_subjects: Finds those of a run that has not noted them.
    """

    def __init__(
        self,
        path: PathLike,
        owner: str,
        files: Collection[Path],
        inputs: Iterable[PathLike] = (),
        overwrite: bool = False,
        ranks: Ranks = ALONE,
        recognise: Callable[[], Mapping[Path, str]] = dict,
        subjects: Collection[PathLike] = (),
        earlier_subjects: Callable[[], Iterable[PathLike]] = list,
    ) -> None:
        self.path, self.owner, self.files = Path(path), owner, files
        self.inputs, self.overwrite, self.ranks = inputs, overwrite, ranks
        self.recognise, self.earlier_subjects = recognise, earlier_subjects
        self.subjects, self.coverage = subjects, Coverage(path, owner)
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
    def create(self, file: Path, **facts: object) -> Iterator[BinaryIO]:
        """Open one of `files` as `atomic_file` does. `facts` are fields of its `Note`."""
        self.mark.parent.mkdir(exist_ok=True)
        self.mark.touch()
        with atomic_file(file) as stream:
            yield stream
            stream.flush()
            note = self.ledger.describe(file, Path(stream.name), self.owner, **facts)
            self.ledger.append(file, note, self.ranks.index)

    def covers(self, *subjects: PathLike) -> None:
        """Note that the folder now holds results for these."""
        self.coverage.add(subjects, self.ranks.index)

    def finish(self, kept: Collection[Path], covered: Iterable[PathLike] = ()) -> None:
        """Delete this command's other files. Only the first rank calls it, when all are done.

        Args:
            covered: The subjects that have results among the kept files.
        """
        if self.ranks.count > 1:
            self.ledger = Ledger(self.path)
        stale = [file for file in self._owned().difference(kept) if os.path.lexists(file)]
        remove_partials([*self.files, *stale])
        for file in sorted(stale):
            note = self.ledger.current(file)
            if note is None or _identity(file) in self._inputs:
                logger.warning("%s: kept from an earlier run, being changed or an input", file)
            elif note.owner == self.owner:
                file.unlink()
                with suppress(OSError):  # not empty
                    for parent in file.relative_to(self.path).parents[:-1]:
                        (self.path / parent).rmdir()
        self.ledger.compact()
        if self.subjects:
            self.coverage.replace(covered)
        self.mark.unlink(missing_ok=True)

    def _claim(self, stack: ExitStack) -> None:
        stack.enter_context(_locked(self.path))
        self.ledger, self._inputs = Ledger(self.path), _identities(self.inputs)
        earlier = {} if self._owned() else self.recognise()
        earlier = {file: key for file, key in earlier.items() if file not in self.ledger.notes}
        for file in filter(os.path.lexists, self.files):
            _refuse_input(file, self._inputs)
            if self.overwrite or file in earlier:
                continue
            if (note := self.ledger.current(file)) is None:
                known = file in self.ledger.notes
                raise _taken(file, "was changed after sampfx wrote it" if known else "exists")
            if note.owner != self.owner:
                raise _taken(file, f"belongs to a run of `sampfx {note.owner}`")
        if self.subjects:
            self._refuse_loss(any(map(os.path.lexists, [*self._owned(), *earlier])))
        for file, key in earlier.items():
            self.ledger.append(file, self.ledger.describe(file, file, self.owner, key=key))

    def _refuse_loss(self, has_outputs: bool) -> None:
        if not has_outputs:
            return self.coverage.clear()
        if self.overwrite:
            return
        if lost := self.coverage.lost_to(self.subjects, self.earlier_subjects):
            others = f" and {len(lost) - 1} more" * (len(lost) > 1)
            raise _taken(self.path, f"holds results for {lost[0]}{others}, which this run lacks")

    def _owned(self) -> set[Path]:
        notes = self.ledger.notes.items()
        return {file for file, some in notes if any(note.owner == self.owner for note in some)}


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
