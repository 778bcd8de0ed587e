"""A photograph that exhausts the memory fails alone, like one that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from sampfx.errors import ImageError
from sampfx.io.images import PathLike


@contextmanager
def within_memory(photograph: PathLike) -> Iterator[None]:
    """Turn a refused allocation into an `ImageError` that names the photograph."""
    try:
        yield
    except (MemoryError, RuntimeError, cv2.error) as error:
        if not _is_exhaustion(error):
            raise
        raise ImageError(f"{photograph}: too large for the memory that is free") from None


def _is_exhaustion(error: Exception) -> bool:
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem
    # torch has a type for it on a GPU, which must not be imported here, and none on the CPU.
    typed = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return typed or "DefaultCPUAllocator" in str(error)
