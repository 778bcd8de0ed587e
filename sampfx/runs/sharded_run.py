"""The bookkeeping of a run over many images: what is left to do, by which rank, and the joining."""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sampfx.errors import InputError
from sampfx.io.images import PathLike
from sampfx.io.result_writing import ResultShards
from sampfx.runs.ranks import ALONE, Ranks


@dataclass(frozen=True)
class RunSummary:
    """Counts of images, and a line for each failure. No `results` are written if all fail."""

    computed: int
    reused: int
    failures: list[str]
    results: Path | None

    def __str__(self) -> str:
        done = self.computed + self.reused
        earlier = f" ({self.reused} from an earlier run)" if self.reused else ""
        return f"{done} of {done + len(self.failures)} images{earlier}: {self.results}"


class ShardedRun:
    """Call `write` or `fail` for each position in `todo`, and then `finish`.

    What an earlier run has left undone is dealt out anew, so the number of ranks may change.

    Args:
        keys: One for each image, as for `ResultShards`.
        show_progress: Draw a bar on stderr, and name each failure there as it happens.
        is_whole: Whether the image at a position, which has its shard, has its other files too.
    """

    def __init__(
        self,
        out: PathLike,
        keys: Sequence[str],
        ranks: Ranks = ALONE,
        show_progress: bool = False,
        is_whole: Callable[[int], bool] = lambda position: True,
    ) -> None:
        self.shards, self.keys, self.ranks = ResultShards(out), keys, ranks
        self.show_progress = show_progress
        task = hashlib.sha256(ascii([os.path.realpath(out), keys]).encode()).digest()
        if len(set(ranks.gather(task))) > 1:
            raise InputError(
                "the ranks differ in their images, model, options or output folder: "
                "for runs of their own, pass --launcher none"
            )
        self.shards.prepare()
        share = range(ranks.index, len(keys), ranks.count)
        undone = [n for n in share if not (self.shards.has(keys[n]) and is_whole(n))]
        undone = sorted(n for part in ranks.gather(undone) for n in part)
        self.todo = undone[ranks.index :: ranks.count]
        self.computed, self.reused = 0, len(keys) - len(undone)
        self.failures: list[str] = []
        earlier = self.reused // ranks.count
        self.bar = tqdm(
            desc=f"rank 0 of {ranks.count}" if ranks.count > 1 else None,
            total=earlier + len(self.todo),
            initial=earlier,
            unit="image",
            disable=not show_progress or ranks.index > 0,
            mininterval=0.1 if sys.stderr.isatty() else 30,  # a log file needs no more
            maxinterval=60,
        )

    def __enter__(self) -> "ShardedRun":
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def write(self, position: int, records: Sequence[dict[str, Any]]) -> None:
        if not self.computed:
            self.shards.plan(self.keys)  # only now: a run that fails outright changes nothing
        self.shards.write(self.keys[position], records)
        self.computed += 1
        self.bar.update()

    def fail(self, error: InputError) -> None:
        self.failures.append(str(error))
        if self.show_progress:
            self.bar.write(f"sampfx: error: {error}", file=sys.stderr)
        self.bar.update()

    def finish(self) -> RunSummary | None:
        """Wait for all ranks. The first joins the shards, and only it gets a summary."""
        counts, lists = zip(*self.ranks.gather((self.computed, self.failures)), strict=True)
        if self.ranks.index > 0:
            return None
        failures, results = [line for lines in lists for line in lines], None
        if not self.keys or len(failures) < len(self.keys):
            self.shards.plan(self.keys)
            results = self.shards.merge(failed=len(failures))
        return RunSummary(sum(counts), self.reused, failures, results)
