"""Run a `Proposer` over any number of files, in flat memory, and go on after an interruption."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from PIL import Image

from sampfx.errors import ImageError, InputError
from sampfx.io.digests import digest
from sampfx.io.images import PathLike, read_image
from sampfx.io.ledger import PICTURES_FOLDER
from sampfx.io.versions import file_state
from sampfx.ops.threads import map_ahead
from sampfx.runs.memory import within_memory
from sampfx.runs.object_tables import OBJECTS_NAME, object_rows, object_table, rows_file
from sampfx.runs.proposal_cache import cache_file, encode_fields, read_fields
from sampfx.runs.run import RunOptions, RunSummary
from sampfx.runs.sharded_run import MAX_IMAGES_WITHOUT_SHARDS, Further, ShardedRun
from sampfx.runs.sources import Source


class ProposerLike(Protocol):
    """What a run needs of a model, as `sampfx.Proposer` has it."""

    def fingerprint(self) -> str: ...
    def prepare(self, rgb: np.ndarray, path: PathLike | None = None) -> Any: ...
    def outcomes(self, loads: Iterable[Callable[[], Any]], batch_size: int | None) -> Any: ...


class ChoiceLike(Protocol):
    """What a run keeps of each photograph's proposals. Its `repr` tells it from any other."""

    @property
    def objects(self) -> bool: ...
    @property
    def shows_all(self) -> bool: ...
    def restored(self, fields: dict[str, Any]) -> Any: ...
    def __call__(self, found: Any) -> Any: ...


@dataclass
class _Work:
    """One photograph's proposals as `value`, or its error."""

    position: int
    rgb: Any = None
    value: Any = None
    error: InputError | None = None
    is_stored: bool = False


def propose_files(
    proposer: ProposerLike,
    sources: Sequence[Source],
    options: RunOptions,
    pictures: bool = True,
    further: Further | None = None,
    inputs: Sequence[PathLike] = (),
    choice: ChoiceLike | None = None,
    batch_size: int | None = None,
    pixel_size: float = 1.0,
) -> RunSummary | None:
    """Write `proposals.json`, and a picture of each photograph.

    An image is skipped if an unfinished run has done the same file with the same model and
    settings. One that cannot be read is listed in `failures`, and the run goes on. `ShardedRun`
    describes `further`, `inputs` and the result, and `Proposer.map` the `batch_size`.

    With a `choice`, the proposals before it are stored, for a later run with another one. A long
    run stores them only if it chooses objects, since they would double its size.

    A choice of objects is also numbered in the pictures, and measured in `objects.csv`, in the unit
    of `pixel_size`.
    """
    fingerprint, out = proposer.fingerprint(), options.out
    model_keys = [digest(fingerprint, source, file_state(source.path)) for source in sources]
    keys = [digest(key, choice) for key in model_keys]
    cached = [cache_file(out, key) for key in model_keys]
    stores = choice and (choice.objects or len(sources) <= MAX_IMAGES_WITHOUT_SHARDS)
    # The whole name, so that a.jpg and a.png each have their own.
    files = [out / PICTURES_FOLDER / f"{item.output_name}.jpg" for item in sources if pictures]
    every = choice is not None and choice.shows_all
    measures = choice is not None and choice.objects
    tables = [rows_file(out, key, pixel_size) for key in keys if measures]
    if measures:
        joined = partial(object_table, dict(zip(sources, tables, strict=True)))
        further = {**(further or {}), OBJECTS_NAME: joined}

    under_way: dict[int, _Work] = {}

    def read(position: int) -> Any:
        """The model's input, or None if it has nothing to do."""
        source, work = sources[position], under_way.setdefault(position, _Work(position))
        try:
            is_cached = run.folder.has(cached[position], model_keys[position])
            if choice and is_cached and (fields := read_fields(cached[position])):
                work.value, work.is_stored = choice.restored(fields), True
                work.rgb = read_image(source.path, source.size) if pictures else None
                return None
            work.rgb = read_image(source.path, source.size)
            return proposer.prepare(work.rgb, source.path)
        except InputError as error:
            work.error = error
            return None

    def receive(position: int, outcome: Callable[[], Any]) -> _Work:
        work = under_way.pop(position)
        try:
            with within_memory(sources[position].path):
                found = outcome()
            work.value = work.value if work.is_stored else found
        except ImageError as error:  # any other error is the model's, and would come again
            work.error = error
        return work

    def write(work: _Work) -> None:
        n, source = work.position, sources[work.position]
        if work.error is not None:
            return run.fail(n, work.error)
        try:
            with within_memory(source.path):
                if stores and not work.is_stored:
                    with run.folder.create(cached[n], model_keys[n]) as file:
                        file.write(encode_fields(work.value))
                chosen = choice(work.value) if choice else work.value
                records = chosen.to_coco(source.image_id, source.file_name)
                drawn = chosen.draw(work.rgb, every, measures) if pictures else None
                rows = (
                    object_rows(source, _measure(chosen, source, pixel_size)) if measures else b""
                )
        except ImageError as error:
            return run.fail(n, error)
        run.write(n, records)
        if measures:
            with run.create(n, tables[n]) as file:
                file.write(rows)
        if drawn is not None:
            with run.create(n, files[n]) as file:
                Image.fromarray(drawn).save(file, "JPEG", quality=90, subsampling=0)

    run = ShardedRun(options, "propose", sources, keys, files, further, inputs, (), cached, tables)

    def loads() -> Iterator[Callable[[], Any]]:  # `todo` is known once the run has begun
        yield from (partial(read, position) for position in run.todo)

    outcomes = proposer.outcomes(loads(), batch_size)
    with run, closing(outcomes):
        deque(map_ahead(write, map(receive, run.todo, outcomes)), maxlen=0)
        return run.finish()


def _measure(objects: Any, source: Source, pixel_size: float) -> dict[str, np.ndarray]:
    """From the file, since the model's RGB has lost the values of a 16-bit image."""
    try:
        return objects.measure(source.path, pixel_size)
    except InputError as error:  # the file has changed since it was read
        raise ImageError(str(error)) from None
