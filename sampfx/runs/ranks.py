"""The processes that torchrun or Slurm has started for one run."""

import atexit
import functools
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from sampfx.errors import InputError

Value = TypeVar("Value")

# For each of mmengine's launchers, a variable that only its ranks have, and that counts them.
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


ALONE = Ranks()


def join_ranks(launcher: str | None = None) -> Ranks:
    """Meet the other ranks, and make this rank's GPU the default one.

    Args:
        launcher: One of `LAUNCHERS`, or "none" to work alone. The default is whichever has started
            several ranks.
    """
    if launcher is None:
        several = (name for name, count in LAUNCHERS.items() if os.environ.get(count, "1") != "1")
        launcher = next(several, "none")
    if launcher == "none":
        return ALONE

    from mmengine.dist import init_dist, is_distributed
    from torch import distributed

    import sampfx.upstream.process_group  # noqa: F401

    if not is_distributed():
        try:
            init_dist(launcher, backend="gloo")  # also between GPUs, since no tensors are sent
        except KeyError as error:
            raise InputError(
                f"the launcher {launcher} has not set {error}: to work alone, pass --launcher none"
            ) from None
        atexit.register(lambda: distributed.destroy_process_group() if is_distributed() else None)
    return Ranks(distributed.get_rank(), distributed.get_world_size(), _patient_group())


@functools.cache
def _patient_group() -> Any:
    from torch import distributed

    return distributed.new_group(backend="gloo", timeout=PATIENCE)
