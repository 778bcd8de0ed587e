"""Let `torch.load(weights_only=True)` read the checkpoints that mmengine writes.

Besides tensors they hold the training log: `HistoryBuffer`s of numpy arrays. Without this,
`train.py --resume` and `test.py` fail from torch 2.6 on. `checkpoint_code` applies it.
"""

import os
import pickle
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from sampfx.errors import InputError

# torch could not be told which further classes are harmless before 2.6.
READS_TRAINING_CHECKPOINTS = torch.__version__ >= "2.6"
_STATISTICS = ("current", "max", "mean", "min")


def _statistic(owner: object, name: str) -> Callable[..., Any]:
    """Stands in for `getattr`, by which pickle finds a buffer's methods, and could find any."""
    if owner is not HistoryBuffer or name not in _STATISTICS:
        raise pickle.UnpicklingError(f"GLOBAL builtins.getattr is not allowed for {name!r}")
    return getattr(HistoryBuffer, name)


def _harmless_globals() -> list[Any]:
    number_codes = "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]
    allowed: list[Any] = [HistoryBuffer, (_statistic, "builtins.getattr"), np.ndarray, np.dtype]
    allowed += {type(np.dtype(code)) for code in number_codes}
    # A file names these as the numpy that wrote it did, and numpy 2 moved them.
    for sample in (np.zeros(0), np.float64(0)):
        rebuild: Any = sample.__reduce__()[0]
        for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
            allowed.append((rebuild, f"{module}.{rebuild.__name__}"))
    return allowed


def allow_training_logs() -> None:
    """Call it before a load: any `torch.serialization.safe_globals` block forgets what it names."""
    if READS_TRAINING_CHECKPOINTS:
        torch.serialization.add_safe_globals(_harmless_globals())


def refusal(path: str | os.PathLike, error: pickle.UnpicklingError) -> InputError:
    """torch's own message is many lines long, and advises turning the protection off."""
    if found := re.search(r"GLOBAL (\S+)", str(error)):
        reason = f"it holds a pickled {found[1]}, which could run code"
    elif READS_TRAINING_CHECKPOINTS:
        reason = "it is not a checkpoint of tensors and plain values"
    else:
        reason = (
            "it holds more than tensors, which needs torch 2.6. If you trust it, drop the "
            "training's log with mmdet's tools/model_converters/publish_model.py"
        )
    return InputError(f"{path} is refused: {reason}")
