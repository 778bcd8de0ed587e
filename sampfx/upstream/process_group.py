"""Start distributed runs whose ranks have no GPU, or share one. Applied on import.

mmengine's launchers select the CUDA device of the local rank whatever the backend, and configs ask
for nccl. A run with a visible GPU for each rank starts as it does without this.
"""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import mmengine.dist.utils
import torch
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel
from torch import nn

from sampfx.upstream.mps_fallback import fall_back_from_mps

# Each launcher's variables: the local rank, and the number of ranks on a machine.
_VARIABLES = {
    "_init_dist_pytorch": ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    "_init_dist_slurm": ("SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"),
    "_init_dist_mpi": ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
}
_NO_DEVICE = -1  # for which `torch.cuda.set_device` does nothing

_wrap = MMDistributedDataParallel.__init__


def _wrap_on_cpu(self: Any, module: nn.Module, *args: Any, **kwargs: Any) -> None:
    """mmengine's runner always passes `device_ids`, which torch refuses for a model on the CPU."""
    kwargs.pop("device_ids", None)
    _wrap(self, module, *args, **kwargs)


def _shares_gpus(ranks_variable: str) -> bool:
    if "SLURM_GPUS_PER_TASK" in os.environ and ranks_variable.startswith("SLURM"):
        return False  # each rank sees only its own
    # Slurm writes "4(x2),3" for two machines with four ranks and one with three.
    counts = re.findall(r"(?:^|,)(\d+)", os.environ.get(ranks_variable, ""))
    return any(int(count) > torch.cuda.device_count() for count in counts)


def _launch_anywhere(
    launch: Callable, rank_variable: str, ranks_variable: str, backend: str, **kwargs: Any
) -> None:
    fall_back_from_mps()
    if get_device() not in ("cpu", "cuda") or rank_variable not in os.environ:
        return launch(backend, **kwargs)
    rank, on_cpu = os.environ[rank_variable], get_device() == "cpu"
    if backend == "nccl" and (on_cpu or _shares_gpus(ranks_variable)):
        backend = "gloo"  # nccl refuses two ranks on one GPU
    if on_cpu:
        MMDistributedDataParallel.__init__ = _wrap_on_cpu
    device = _NO_DEVICE if on_cpu else int(rank) % torch.cuda.device_count()
    os.environ[rank_variable] = str(device)
    try:
        launch(backend, **kwargs)
    finally:
        os.environ[rank_variable] = rank
        # mmengine's runner and logger take this one for the number of the GPU.
        os.environ["LOCAL_RANK"] = rank if on_cpu else str(device)


for _name, _names in _VARIABLES.items():
    _launch = getattr(mmengine.dist.utils, _name)
    setattr(mmengine.dist.utils, _name, functools.partial(_launch_anywhere, _launch, *_names))
