"""Leave the caller's random streams, logging and process settings as they were."""

import gc
import logging
import multiprocessing
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000
# mmengine and mmdet import these where they are installed, for language models and for tracking.
_OPTIONAL = "seaborn", "transformers"


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Put the streams of Python, numpy and torch back afterwards."""
    import numpy as np
    import torch

    python, numpy = random.getstate(), np.random.get_state()
    gpus = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    try:
        with torch.random.fork_rng(devices=range(gpus)):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def keeping_process_settings() -> Iterator[None]:
    """Undo what mmengine's runner sets: OpenCV's threads, and how processes are started."""
    import cv2

    threads, start = cv2.getNumThreads(), multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
        multiprocessing.set_start_method(start, force=True)


@contextmanager
def importing_libraries() -> Iterator[None]:
    """Import quickly, and undo what libraries do to the process as they are imported.

    lvis, which mmdet imports, calls `logging.basicConfig`, after which the caller's own call would
    do nothing. The garbage collector would search the growing heap again and again in vain.
    """
    root = logging.getLogger()
    placeholder = logging.StreamHandler()
    if not root.handlers:
        root.addHandler(placeholder)  # beside which `basicConfig` does nothing
    collects, stream = gc.isenabled(), random.getstate()
    gc.disable()
    try:
        yield
    finally:
        root.removeHandler(placeholder)
        random.setstate(stream)
        if collects:
            if gc.get_count()[0] > _MANY_OBJECTS:
                gc.collect()  # one search, in place of one for each generation
            gc.enable()


@contextmanager
def without_optional_libraries() -> Iterator[None]:
    """Save a second of importing mmdet. It lacks them for good, so the process must be ours."""
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
