"""Run a `Proposer` over any number of files, in flat memory, and go on after an interruption."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
from PIL import Image

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file, remove_partials
from sampfx.io.digests import digest
from sampfx.io.images import PathLike, read_image
from sampfx.io.versions import file_state
from sampfx.runs.ranks import ALONE, Ranks
from sampfx.runs.sharded_run import RunSummary, ShardedRun
from sampfx.runs.sources import Source

PICTURES_FOLDER = "overlays"
# Images decoded ahead of the model, and results waiting to be written. This bounds the memory.
BACKLOG = 2


class Proposer(Protocol):
    """What a run needs of a model, as `sampfx.Proposer` has it."""

    min_score: float | None
    max_overlap: float | None

    def fingerprint(self) -> str: ...
    def prepare(self, rgb: np.ndarray, path: PathLike | None = None) -> Any: ...
    def predict(self, prepared: Any) -> Any: ...


def propose_files(
    proposer: Proposer,
    sources: Sequence[Source],
    out: PathLike,
    pictures: bool = True,
    show_progress: bool = False,
    ranks: Ranks = ALONE,
) -> RunSummary | None:
    """Write `proposals.json`, and a picture of each photograph, into the folder `out`.

    An image is skipped if an unfinished run has done the same file with the same model and
    settings. One that cannot be read is listed in `failures`, and the run goes on. `ShardedRun`
    describes the last two arguments and the result.
    """
    fingerprint = proposer.fingerprint()
    keys = [digest(fingerprint, source, file_state(source.path)) for source in sources]
    # Whoever has chosen one mask per object wants to see them all.
    every = proposer.min_score is not None and proposer.max_overlap is not None

    def picture(n: int) -> str:
        # The whole name, so that a.jpg and a.png each have their own.
        return os.path.join(out, PICTURES_FOLDER, f"{sources[n].output_name}.jpg")

    def is_whole(n: int) -> bool:
        return not pictures or _comment(picture(n)) == keys[n]  # another run may have drawn over it

    def read(n: int) -> tuple[np.ndarray, Any]:
        rgb = read_image(sources[n].path, sources[n].size)
        return rgb, proposer.prepare(rgb, sources[n].path)

    def write(n: int, rgb: np.ndarray, proposals: Any) -> None:
        run.write(n, proposals.to_coco(sources[n].image_id, sources[n].file_name))
        if pictures:
            drawn = Image.fromarray(proposals.draw(rgb, every))
            with atomic_file(picture(n)) as file:
                drawn.save(file, "JPEG", quality=90, subsampling=0, comment=keys[n])

    writes: deque[Future] = deque()
    run = ShardedRun(out, keys, ranks, show_progress, is_whole)
    with run, ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        reads = _started_early(reader.submit(read, n) for n in run.todo)
        for n, reading in zip(run.todo, reads, strict=True):
            try:
                rgb, prepared = reading.result()
            except InputError as error:
                writes.append(writer.submit(run.fail, error))
            else:
                writes.append(writer.submit(write, n, rgb, proposer.predict(prepared)))
            while len(writes) > BACKLOG:
                writes.popleft().result()
    for writing in writes:
        writing.result()
    summary = run.finish()
    if summary and pictures:
        remove_partials(map(picture, range(len(sources))))
    return summary


def _comment(picture: str) -> str | None:
    try:
        with Image.open(picture, formats=["JPEG"]) as opened:
            return opened.info.get("comment", b"").decode(errors="replace")
    except OSError:
        return None


def _started_early(futures: Iterable[Future]) -> Iterator[Future]:
    """Yield each future once `BACKLOG` more have been submitted."""
    started: deque[Future] = deque()
    for future in futures:
        started.append(future)
        if len(started) > BACKLOG:
            yield started.popleft()
    yield from started
