"""A run that writes each photograph's results as a shard, and joins them at its end."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sampfx.io.digests import file_digest
from sampfx.io.images import PathLike
from sampfx.io.ledger import RESULTS_NAME
from sampfx.io.results.shards import encode_index, index_file, join_shards, shard_file
from sampfx.io.results.writing import encode_records, join_lists
from sampfx.runs.run import Run, RunOptions, RunSummary
from sampfx.runs.sources import Source, folders_of
from sampfx.runs.without_results import LIST_NAME, encode_list

# Reading one file needs memory for a list of its records, so longer runs keep their shards.
MAX_IMAGES_WITHOUT_SHARDS = 1000
_NO_RECORDS = len(b"[]\n")

# Gives a file's content, piece by piece, once the results are joined.
Content = Callable[[RunSummary], Iterable[bytes]]
# Files beside the results, by name.
Further = Mapping[str, Content]


class ShardedRun(Run):
    """A `Run` in which `write` takes a photograph's records, and advances.

    The shards stay if the run is long, or if images are missing, so that running again does only
    those.

    Args:
        keys: One for each source, which changes whenever its records would.
        pictures: None, or a file for each source, which the caller is to `create`.
        cached: Files of the folder's hidden cache that are kept, if they are there.
        parts: None, or a file for each source, which the caller is to `create`. Like a shard, it is
            named by its key and lasts as long as the shards do.
    """

    def __init__(
        self,
        options: RunOptions,
        owner: str,
        sources: Sequence[Source],
        keys: Sequence[str],
        pictures: Sequence[Path] = (),
        further: Further | None = None,
        inputs: Iterable[PathLike] = (),
        origins: Sequence[Path] = (),
        cached: Collection[Path] = (),
        parts: Sequence[Path] = (),
    ) -> None:
        out = options.out
        self.results, self.index, self.cached = out / RESULTS_NAME, index_file(out), cached
        self.further = {out / name: content for name, content in (further or {}).items()}
        self.shards = [shard_file(out, key) for key in keys]
        outputs = [{shard: ""} for shard in self.shards]  # its name is its key
        self.parts = parts
        for n, part in enumerate(parts):
            outputs[n][part] = ""
        for n, picture in enumerate(pictures):
            outputs[n][picture] = keys[n]
        files = self.results, self.index, *self.further
        super().__init__(options, owner, sources, outputs, files, inputs, origins)

    def write(self, position: int, records: Sequence[dict[str, Any]]) -> None:
        if not self.computed:  # only now: a run that fails outright changes nothing
            self._write_index()
        with self.create(position, self.shards[position]) as file:
            join_lists([encode_records(records)], file)
        self.advance()

    def _complete(self, summary: RunSummary, done: list[int]) -> RunSummary:
        summary = replace(summary, results=self.results)
        subjects = [*self.origins, *(source.path for source in summary.done)]
        self._write_index()
        key = file_digest(self.index)
        with self.folder.create(
            self.results,
            key,
            subjects,
            lacks=[os.fsencode(self.sources[n].file_name) for n in self.failures],
            photographs=[*map(os.fsencode, folders_of(self.sources))],
        ) as file:
            join_shards([self.shards[n] for n in done], file)
        for path, content in self.further.items():
            with self.folder.create(path, subjects=subjects) as file:
                file.writelines(content(summary))
        kept = {self.results, self.index, *self.further, *self.cached}
        if empty := [self.sources[n] for n in done if self.shards[n].stat().st_size == _NO_RECORDS]:
            kept.add(path := self.options.out / LIST_NAME)
            with self.folder.create(path, key) as file:
                file.write(encode_list(empty))
        kept.update(path for n in done for path in self.outputs[n])
        if not self.failures and len(done) <= MAX_IMAGES_WITHOUT_SHARDS:
            kept -= {self.index, *self.shards, *self.parts}
        self.folder.finish(kept)
        return summary

    def _write_index(self) -> None:
        with self.folder.create(self.index) as file:
            file.write(encode_index(self.shards))
