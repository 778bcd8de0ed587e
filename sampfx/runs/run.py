"""A run over photographs: which are left to do, by which rank, and which have failed."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, TypeVar

from tqdm import tqdm

from sampfx.errors import InputError
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.runs.output_folder import OutputFolder
from sampfx.runs.ranks import ALONE, Ranks
from sampfx.runs.sources import Source

AnyRun = TypeVar("AnyRun", bound="Run")


@dataclass(frozen=True)
class RunSummary:
    """Counts of images, and a line for each failure. No `results` are written if all fail.

    Attributes:
        done: The photographs that the results cover, in order, also those without a record.
    """

    computed: int
    reused: int
    failures: list[str]
    results: Path | None
    done: list[Source]

    def __str__(self) -> str:
        earlier = f" ({self.reused} from an earlier run)" if self.reused else ""
        count = len(self.done)
        return f"{count} of {count + len(self.failures)} images{earlier}: {self.results}"


@dataclass(frozen=True)
class RunOptions:
    """Where a run writes and how.

    Attributes:
        overwrite: As for `OutputFolder`.
        show_progress: Draw a bar on stderr, and name each failure there as it happens.
    """

    out: Path
    overwrite: bool = False
    show_progress: bool = False
    ranks: Ranks = ALONE


class Run:
    """Enter it. For each position in `todo`, `create` its files and `advance`, or `fail`. `finish`.

    A photograph is done if the folder has all its files with their keys. What an earlier run has
    left undone is dealt out anew, so the number of ranks may change.

    Args:
        owner: As for `OutputFolder`.
        outputs: For each source, its files with their keys.
        files: Those of the run as a whole.
        inputs: Beside the sources, the files that are never replaced or deleted.
        origins: Files of which the results are a new version. Like the sources, they are subjects.
    """

    def __init__(
        self,
        options: RunOptions,
        owner: str,
        sources: Sequence[Source],
        outputs: Sequence[Mapping[Path, str]],
        files: Iterable[Path] = (),
        inputs: Iterable[PathLike] = (),
        origins: Sequence[Path] = (),
    ) -> None:
        self.options, self.sources, self.outputs, self.origins = options, sources, outputs, origins
        self.folder = OutputFolder(
            options.out,
            owner,
            [*files, *(file for own in outputs for file in own)],
            [*inputs, *(source.path for source in sources)],
            options.overwrite,
            options.ranks,
            origins,
            sources,
        )
        self.computed = 0
        self.failures: dict[int, str] = {}

    def __enter__(self: AnyRun) -> AnyRun:
        out, ranks, count = self.options.out, self.options.ranks, len(self.sources)
        keys = [(file.name, key) for own in self.outputs for file, key in own.items()]
        if len(set(ranks.gather(digest(os.path.realpath(out), keys)))) > 1:
            raise InputError(
                "the ranks differ in their images, model, options or output folder: "
                "for runs of their own, pass --launcher none"
            )
        with ExitStack() as stack:
            stack.enter_context(self.folder)
            undone = [n for n in range(ranks.index, count, ranks.count) if not self._is_done(n)]
            undone = sorted(n for part in ranks.gather(undone) for n in part)
            self.todo, self.reused = undone[ranks.index :: ranks.count], count - len(undone)
            self.bar = stack.enter_context(self._progress_bar())
            self._release = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._release.close()

    def create(self, position: int, file: Path) -> AbstractContextManager[BinaryIO]:
        """Open one of a photograph's files, as `atomic_file` does."""
        subjects = [*self.origins, self.sources[position].path]
        return self.folder.create(file, self.outputs[position][file], subjects)

    def advance(self) -> None:
        self.computed += 1
        self.bar.update()

    def fail(self, position: int, error: InputError) -> None:
        self.failures[position] = str(error)
        if self.options.show_progress:
            self.bar.write(f"sampfx: error: {error}", file=sys.stderr)
        self.bar.update()

    def finish(self) -> RunSummary | None:
        """Wait for all ranks. The first completes the folder, and only it gets a summary."""
        shares = self.options.ranks.gather((self.computed, self.failures))
        if self.options.ranks.index > 0:
            return None
        self.failures = dict(sorted(item for _, failures in shares for item in failures.items()))
        done = [n for n in range(len(self.sources)) if n not in self.failures]
        summary = RunSummary(
            sum(count for count, _ in shares),
            self.reused,
            list(self.failures.values()),
            None,
            [self.sources[n] for n in done],
        )
        if self.failures and not done:  # a run that fails outright changes nothing
            return summary
        return self._complete(summary, done)

    def _complete(self, summary: RunSummary, done: list[int]) -> RunSummary:
        self.folder.finish({file for n in done for file in self.outputs[n]})
        return replace(summary, results=self.options.out)

    def _is_done(self, position: int) -> bool:
        return all(self.folder.has(file, key) for file, key in self.outputs[position].items())

    def _progress_bar(self) -> tqdm:
        ranks = self.options.ranks
        earlier, is_log = self.reused // ranks.count, not sys.stderr.isatty()
        return tqdm(
            desc=f"rank 0 of {ranks.count}" if ranks.count > 1 else None,
            total=earlier + len(self.todo),
            initial=earlier,
            unit="image",
            disable=not self.options.show_progress or ranks.index > 0,
            mininterval=30 if is_log else 0.1,  # a log file needs no more
            delay=30 if is_log else 0,
            maxinterval=60,
        )
