"""Mixed-precision training on any device: mmengine's `AmpOptimWrapper` refuses the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS

from sampfx.models.device.precision import fast_dtype


@OPTIM_WRAPPERS.register_module()
class BFloat16OptimWrapper(OptimWrapper):
    """An optimiser wrapper that trains in bfloat16, where the hardware supports it.

    It runs the forward pass under autocast. bfloat16 has the range of float32, so it needs no loss
    scaling. Hardware that would only emulate bfloat16, many times more slowly, uses float32.
    """

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        device = next(model.parameters()).device
        is_native = fast_dtype(device) == torch.bfloat16
        with super().optim_context(model), torch.autocast(device.type, torch.bfloat16, is_native):
            yield
