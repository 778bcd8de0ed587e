"""The kernel runs on a GPU if there is one, and otherwise in numba's simulator."""

import os

import pytest
import torch
from numba.core.config import reload_config

from sampfx.models.device.precision import fast_dtype
from sampfx.ops import cuda

from .stand_in import GPU, PretendGpu, hold


@pytest.fixture(scope="session")
def device():
    if torch.cuda.is_available():
        gpu = torch.device("cuda", torch.cuda.current_device())
        assert cuda.has_kernels(gpu), "numba cannot use the GPU"
        return gpu
    # For the rest of the session: the kernels' modules are imported on first use.
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    reload_config()
    from numba import cuda as target

    assert hasattr(target, "simulator_init"), "numba.cuda was imported before the simulator was on"
    return torch.device("cpu")


@pytest.fixture
def pretend(monkeypatch):
    """Call this with a model, and run that within what it returns."""

    def move(model):
        model._apply(hold)
        model.data_preprocessor._device = GPU
        return PretendGpu()

    # One without bfloat16, whose autocast needs the real thing.
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(cuda, "has_kernels", lambda _: False)
    fast_dtype.cache_clear()
    yield move
    fast_dtype.cache_clear()
