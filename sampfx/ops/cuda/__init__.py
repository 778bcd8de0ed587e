"""The ops' twins for a GPU: numba CUDA kernels, and stock torch ops where those serve.

Callers import a module of this package only once they need it, because numba's CUDA target is an
extra and is slow to import.
"""

import functools
import importlib.util
import logging

import torch


@functools.cache
def has_kernels(device: torch.device) -> bool:
    """Whether work on this device's tensors goes to the twins. If not, the CPU's kernels do it."""
    if device.type != "cuda":
        return False
    if importlib.util.find_spec("numba_cuda"):
        from numba import cuda

        if cuda.is_available():
            return True
        remedy = "numba cannot use this GPU; `numba -s` says why"
    else:
        remedy = "the extra sampfx[cuda] would pool on the GPU alone"
    logging.getLogger("sampfx").warning(
        "sampfx: the matrix that pools superpixels is made on the CPU: %s", remedy
    )
    return False
