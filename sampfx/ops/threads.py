"""Run serial `nogil` kernels side by side.

numba's `parallel=True` starts OpenMP, after which DataLoader workers cannot be forked.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 2  # items that `map_ahead` has begun beyond the one it yields, which bounds the memory
_LIMIT = threading.local()


def thread_count() -> int:
    """Threads that the kernels may use: `NUMBA_NUM_THREADS`, capped by `OMP_NUM_THREADS`."""
    if hasattr(_LIMIT, "count"):
        return _LIMIT.count
    count: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(count, int(cap))) if cap.isdigit() else count


def limit_threads(count: int) -> None:
    """Set the `thread_count` of the calling thread alone."""
    _LIMIT.count = max(count, 1)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function that releases the GIL to every item, keeping their order."""
    items = list(items)
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    # A pool of its own for each call is safe to nest and survives a fork.
    share = functools.partial(limit_threads, thread_count() // workers)
    with ThreadPoolExecutor(workers, initializer=share) as pool:
        return list(pool.map(function, items))


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int = 1,
    ahead: int = AHEAD,
    set_up: Callable[[], None] | None = None,
) -> Generator[Result, None, None]:
    """Map a stream in order on other threads, or with none on this one.

    If the stream or its consumer fails, what has been begun is still finished. Each thread
    first calls `set_up`.
    """
    if not threads:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, initializer=set_up) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def split_range(function: Callable[[int, int], Result], count: int) -> list[Result]:
    """Call `function(start, stop)` on consecutive parts of `range(count)`, on threads."""
    # More parts than threads, because the work per item varies.
    parts = max(1, min(count, 4 * thread_count() - 3))
    bounds = [count * part // parts for part in range(parts + 1)]
    return thread_map(lambda part: function(bounds[part], bounds[part + 1]), range(parts))


def meanwhile(function: Callable[[], Result], always: bool = False) -> Callable[[], Result]:
    """Start a function on a thread, and return what waits for its result.

    With one thread, the wait is what runs it, unless `always` says that the caller will be idle.
    """
    if thread_count() == 1 and not always:
        return functools.cache(function)
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function)
    pool.shutdown(wait=False)
    return future.result
