"""The processes that torchrun or Slurm has started for one run."""

import atexit
import functools
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from sampfx.errors import InputError

Value = TypeVar("Value")

# For each launcher, a variable that only its ranks have, and that counts them.
# SLURM_NTASKS would not do: a batch script has it too, though it runs once.
LAUNCHERS = {"pytorch": "WORLD_SIZE", "slurm": "SLURM_STEP_NUM_TASKS"}
# How long a rank waits for the slowest. One that has died is noticed at once, by its connection.
PATIENCE = timedelta(days=30)


@dataclass(frozen=True)
class Ranks:
    """This process' number among `count`. By default it is alone."""

    index: int = 0
    count: int = 1
    group: Any = None

    def gather(self, value: Value) -> list[Value]:
        """Wait for every rank, and return the values of all."""
        values = [value] * self.count
        if self.count > 1:
            from torch import distributed

            try:
                distributed.all_gather_object(values, value, self.group)
            except RuntimeError as error:
                raise ConnectionError("another rank has stopped: run again to go on") from error
        return values

    def first(self, function: Callable[[], object]) -> None:
        """Call a function on the first rank while the others wait. All raise what it raises."""
        failure = None
        try:
            if self.index == 0:
                function()
        except (InputError, OSError) as error:
            failure = error
        if (failure := self.gather(failure)[0]) is not None:
            raise failure


ALONE = Ranks()


def join_ranks(launcher: str | None = None, device: str | None = None) -> Ranks:
    """Meet the other ranks, and make this rank's GPU the default one.

    Args:
        launcher: One of `LAUNCHERS`, or "none" to work alone. The default is whichever has started
            several ranks.
        device: As the user has named it. Only without one, or with "cuda", is a GPU chosen.
    """
    if launcher is None:
        several = (name for name, count in LAUNCHERS.items() if os.environ.get(count, "1") != "1")
        launcher = next(several, "none")
    if launcher == "none":
        return ALONE

    import torch
    from torch import distributed

    try:
        if not distributed.is_initialized():
            _start_group(launcher)
        local = int(os.environ["SLURM_LOCALID" if launcher == "slurm" else "LOCAL_RANK"])
    except KeyError as error:
        raise InputError(
            f"the launcher {launcher} has not set {error}: to work alone, pass --launcher none"
        ) from None
    if device in (None, "cuda") and torch.cuda.is_available():
        # Ranks may share a GPU, and Slurm may show each rank only its own.
        torch.cuda.set_device(local % torch.cuda.device_count())
    return Ranks(distributed.get_rank(), distributed.get_world_size(), _patient_group())


def _start_group(launcher: str) -> None:
    """mmengine's launchers would take the GPU of the local rank, whatever the device."""
    from torch import distributed

    rank = int(os.environ["SLURM_PROCID" if launcher == "slurm" else "RANK"])
    count = int(os.environ[LAUNCHERS[launcher]])
    if launcher == "slurm":
        os.environ.setdefault("MASTER_PORT", "29500")
        if "MASTER_ADDR" not in os.environ:
            nodes = os.environ.get("SLURM_STEP_NODELIST") or os.environ["SLURM_NODELIST"]
            hosts = subprocess.check_output(["scontrol", "show", "hostname", nodes], text=True)
            os.environ["MASTER_ADDR"] = hosts.split()[0]
    # Also between GPUs, since no tensors are sent.
    distributed.init_process_group("gloo", rank=rank, world_size=count)
    atexit.register(
        lambda: distributed.destroy_process_group() if distributed.is_initialized() else None
    )


@functools.cache
def _patient_group() -> Any:
    from torch import distributed

    return distributed.new_group(backend="gloo", timeout=PATIENCE)
