"""bfloat16 where the hardware computes in it, and float32 where it would only be emulated."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from llvmlite.binding import get_host_cpu_features


@functools.cache
def fast_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and get_host_cpu_features().get("avx512bf16", False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def predicting(device: torch.device) -> Iterator[None]:
    """No gradients, and none of the caller's autocast: a finished model chooses its own types."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield
