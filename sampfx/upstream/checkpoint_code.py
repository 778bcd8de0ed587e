"""Close the ways in which mmengine runs code from a checkpoint. Applied on import.

From 2.6 on, torch guards local pickles. But mmengine unpickles a download without restriction, and
it executes the text of a config that it finds in a checkpoint, even in a safetensors file.
"""

import pickle
from typing import Any

import mmengine.runner.checkpoint
from mmengine.infer import BaseInferencer
from mmengine.runner import Runner

from sampfx.errors import InputError
from sampfx.upstream.safe_globals import READS_TRAINING_CHECKPOINTS, allow_training_logs, refusal

_load_url = mmengine.runner.checkpoint.load_url
_load_checkpoint = Runner.load_checkpoint
_init_model = BaseInferencer._init_model


def _load_tensors_from_url(url: str, **options: Any) -> Any:
    """For `https://`, `torchvision://` and `open-mmlab://`."""
    try:
        # None is the default of `torch.load`: tensors only, unless the user has turned that off.
        return _load_url(url, **options, weights_only=None)
    except pickle.UnpicklingError as error:
        raise refusal(url, error) from None


def _load_without_config(self: Runner, *args: Any, **kwargs: Any) -> Any:
    """`resume` would execute this field, which only runners before mmengine wrote."""
    checkpoint = _load_checkpoint(self, *args, **kwargs)
    checkpoint.get("meta", {}).pop("config", None)
    return checkpoint


def _init_model_of_config(self: Any, cfg: Any, weights: Any, *args: Any, **kwargs: Any) -> Any:
    if not cfg:
        raise InputError(f"the config inside {weights} could run code: give a config file too")
    return _init_model(self, cfg, weights, *args, **kwargs)


allow_training_logs()
if READS_TRAINING_CHECKPOINTS:
    mmengine.runner.checkpoint.load_url = _load_tensors_from_url
Runner.load_checkpoint = _load_without_config
BaseInferencer._init_model = _init_model_of_config
