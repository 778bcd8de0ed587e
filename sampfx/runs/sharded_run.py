"""A run that writes results: what is left to do, by which rank, and the joining."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sampfx.errors import InputError
from sampfx.io.digests import digest, file_digest
from sampfx.io.images import PathLike
from sampfx.io.naming import as_text
from sampfx.io.result_writing import RESULTS_NAME, ResultShards
from sampfx.io.results import read_results
from sampfx.runs.output_folder import OutputFolder
from sampfx.runs.ranks import ALONE, Ranks
from sampfx.runs.sources import Source, folders_of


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


# Files beside the results, by name. Each function gives the content once the results are joined.
Further = Mapping[str, Callable[[RunSummary], bytes]]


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


@dataclass
class ShardedRun:
    """Enter it, call `write` or `fail` for each position in `todo`, and then `finish`.

    What an earlier run has left undone is dealt out anew, so the number of ranks may change.

    Attributes:
        keys: One for each source, as for `ResultShards`.
        pictures: None, or a file for each source, to be created in `folder` with its key.
        inputs: Beside the sources. This, `owner` and `recognise` are those of `OutputFolder`.
        origins: Files of which the results are a new version. Like the sources, they are subjects.
    """

    options: RunOptions
    owner: str
    sources: Sequence[Source]
    keys: Sequence[str]
    pictures: Sequence[Path] = ()
    further: Further = field(default_factory=dict)
    inputs: Iterable[PathLike] = ()
    recognise: Callable[[], Mapping[Path, str]] = dict
    origins: Sequence[Path] = ()

    def __enter__(self) -> "ShardedRun":
        out, ranks, keys = self.options.out, self.options.ranks, self.keys
        if len(set(ranks.gather(digest(os.path.realpath(out), keys)))) > 1:
            raise InputError(
                "the ranks differ in their images, model, options or output folder: "
                "for runs of their own, pass --launcher none"
            )
        self.shards = ResultShards(out)
        self._files = [out / RESULTS_NAME, self.shards.index, *(out / n for n in self.further)]
        inputs = [*self.inputs, *(source.path for source in self.sources)]
        files, overwrite = [*self._files, *self.pictures], self.options.overwrite
        subjects = [*self.origins, *(source.path for source in self.sources)]
        earlier = self.recognise, subjects, self._earlier_photographs
        self.folder = OutputFolder(out, self.owner, files, inputs, overwrite, ranks, *earlier)
        self.shards.check()
        with ExitStack() as stack:
            stack.enter_context(self.folder)
            undone = [n for n in range(ranks.index, len(keys), ranks.count) if not self._is_done(n)]
            undone = sorted(n for part in ranks.gather(undone) for n in part)
            self.todo = undone[ranks.index :: ranks.count]
            self.computed, self.reused = 0, len(keys) - len(undone)
            self.failures: dict[int, str] = {}
            self.bar = stack.enter_context(self._progress_bar())
            self._release = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._release.close()

    def write(self, position: int, records: Sequence[dict[str, Any]]) -> None:
        if not self.computed:  # only now: a run that fails outright changes nothing
            self.shards.plan(self.keys, self.folder.create)
            self.folder.covers(*self.origins)
        self.folder.covers(self.sources[position].path)
        self.shards.write(self.keys[position], records)
        self.computed += 1
        self.bar.update()

    def fail(self, position: int, error: InputError) -> None:
        self.shards.discard(self.keys[position])  # it may have lacked only its picture
        self.failures[position] = str(error)
        if self.options.show_progress:
            self.bar.write(f"sampfx: error: {error}", file=sys.stderr)
        self.bar.update()

    def finish(self) -> RunSummary | None:
        """Wait for all ranks. The first joins the shards, and only it gets a summary."""
        shares = self.options.ranks.gather((self.computed, self.failures))
        if self.options.ranks.index > 0:
            return None
        failed = dict(sorted(item for _, failures in shares for item in failures.items()))
        done = [source for n, source in enumerate(self.sources) if n not in failed]
        results = self._join([self.sources[n] for n in failed]) if done or not failed else None
        computed = sum(count for count, _ in shares)
        summary = RunSummary(computed, self.reused, list(failed.values()), results, done)
        if results is not None:
            for name, content in self.further.items():
                with self.folder.create(self.options.out / name) as file:
                    file.write(content(summary))
            pictures = (file for n, file in enumerate(self.pictures) if n not in failed)
            covered = [*self.origins, *(source.path for source in done)]
            self.folder.finish({*self._files, *pictures}, covered)
        return summary

    def _earlier_photographs(self) -> list[Path]:
        """Of a run of sampfx 0.1.0, whose records tell only the photographs' names."""
        files, names = [self.options.out / RESULTS_NAME], set()
        with suppress(InputError, FileNotFoundError):
            files += self.shards.planned()
        for file in filter(Path.is_file, files):
            with suppress(InputError):
                names |= {found.file_name for found in read_results(file)}
        paths = {as_text(source.file_name): source.path for source in self.sources}
        folder = folders_of(self.sources)[0]
        return [paths.get(name) or Path(folder, name) for name in sorted(filter(None, names))]

    def _join(self, failed: list[Source]) -> Path:
        self.shards.plan(self.keys, self.folder.create)
        create = partial(
            self.folder.create,
            key=file_digest(self.shards.index),
            lacks=[os.fsencode(source.file_name) for source in failed],
            photographs=[*map(os.fsencode, folders_of(self.sources))],
        )
        return self.shards.merge(len(failed), create)

    def _is_done(self, position: int) -> bool:
        key = self.keys[position]
        return self.shards.has(key) and (
            not self.pictures or self.folder.has(self.pictures[position], key)
        )

    def _progress_bar(self) -> tqdm:
        ranks = self.options.ranks
        earlier = self.reused // ranks.count
        return tqdm(
            desc=f"rank 0 of {ranks.count}" if ranks.count > 1 else None,
            total=earlier + len(self.todo),
            initial=earlier,
            unit="image",
            disable=not self.options.show_progress or ranks.index > 0,
            mininterval=0.1 if sys.stderr.isatty() else 30,  # a log file needs no more
            maxinterval=60,
        )
