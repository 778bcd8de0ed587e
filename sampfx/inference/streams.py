"""Keep every core or a GPU busy with a stream of photographs, in order and at flat memory."""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from sampfx.errors import ImageError
from sampfx.ops.threads import limit_threads, map_ahead, thread_count
from sampfx.runs.memory import within_memory

Result = TypeVar("Result")
# Gives one photograph's input, on any thread. None asks for no work, and is its own result.
Load = Callable[[], Any]
# Gives one photograph's result, or raises its error, which ends no stream.
Outcome = Callable[[], Result]

# Photographs at once, unless the caller says otherwise. More cores than this share them.
BATCH_SIZE = 8


def attempt(function: Callable[..., Result], *arguments: Any) -> Outcome[Result]:
    """Call a function now, and raise its error only when its result is asked for."""
    try:
        result = function(*arguments)
    except Exception as error:
        return failure(error)
    return lambda: result


def failure(error: Exception) -> Callable[[], Any]:
    """What raises this error when it is called."""
    return partial(_raise, error)


def side_by_side(
    loads: Iterable[Load],
    predict: Callable[[Any], Result],
    count: int,
    take_share: Callable[[int], None],
) -> Generator[Outcome[Result], None, None]:
    """On a CPU, whole photographs on a core each lose less than threads that share each layer.

    Args:
        count: The most at once. A shorter stream gives each photograph more of the cores.
        take_share: Limits the calling thread to one of so many shares of the cores.
    """

    def work(load: Load) -> Any:
        return None if (prepared := load()) is None else predict(prepared)

    loads = iter(loads)
    first = list(islice(loads, count))
    count, loads = len(first), chain(iter(first), loads)
    del first  # the chain lets go of them as it moves on
    if count > 1:
        set_up = partial(take_share, count)
        yield from map_ahead(partial(attempt, work), loads, count, count, set_up)
        return
    with closing(map_ahead(attempt, loads)) as loaded:
        yield from map(partial(attempt, work), loaded)


def in_batches(
    loads: Iterable[Load],
    start: Callable[[Sequence[Any]], Sequence[Callable[[], Result]]],
    kind: Callable[[Any], Hashable],
    size: int,
) -> Generator[Outcome[Result], None, None]:
    """On a GPU: load on threads, run the network on this one, and finish on threads again.

    Args:
        start: Runs the network on a batch, and gives the host's job for each input.
        kind: Inputs share a batch if theirs is equal. They are sought among two batches' worth.
    """
    threads, span = min(thread_count(), size), 2 * size
    with (
        closing(map_ahead(attempt, loads, threads, span)) as loaded,
        ThreadPoolExecutor(threads, initializer=partial(limit_threads, 1)) as pool,
    ):
        finishing: list[Outcome[Result]] = []
        while chunk := list(islice(loaded, span)):
            groups, outcomes = defaultdict(list), list(chunk)
            for n, load in enumerate(chunk):
                with suppress(Exception):  # which its outcome raises again
                    if (prepared := load()) is not None:
                        groups[kind(prepared)].append(n)
            for group in groups.values():
                for batch in (group[k : k + size] for k in range(0, len(group), size)):
                    jobs = _started(start, [chunk[n]() for n in batch])
                    for n, job in zip(batch, jobs, strict=True):
                        outcomes[n] = pool.submit(job).result
            yield from finishing
            finishing = outcomes
        yield from finishing


def _started(start: Callable[[Sequence[Any]], Sequence[Any]], batch: Sequence[Any]) -> list[Any]:
    """A batch is tried image by image if it exceeds the memory, or if one image is at fault."""
    try:
        with within_memory("the batch") if len(batch) > 1 else nullcontext():
            return list(start(batch))
    except Exception as error:
        if len(batch) == 1 or not isinstance(error, ImageError):
            return [failure(error)] * len(batch)
    return [job for item in batch for job in _started(start, [item])]


def _raise(error: Exception) -> Any:
    raise error
