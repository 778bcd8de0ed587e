"""A finished model that serves inside another, or behind a function."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Any

from mmdet.registry import MODELS
from mmengine import Config, DefaultScope
from mmengine.model import BaseModule, revert_sync_batchnorm
from torch import nn

from sampfx.caller_state import keeping_random_state
from sampfx.errors import InputError
from sampfx.io.configs import read_config
from sampfx.io.weights import read_weights
from sampfx.models.wrappers.whole_weights import load_whole


class TrainedModel(BaseModule):
    """Holds a frozen `model` and its `config`.

    The model follows `to`, but is no submodule: checkpoints, optimisers, `init_weights` and `train`
    pass it by.

    Args:
        config: A file, or `sampfx::FAMILY/NAME.py`.
        checkpoint: A file, or another name that `load_from` takes. It must hold every tensor.
        test_cfg: Fields that replace those of the model's own.
    """

    model: Any

    def __init__(
        self, config: str | PathLike, checkpoint: str | PathLike, test_cfg: dict | None = None
    ) -> None:
        super().__init__()
        self.config = read_config(config, "model")
        self.config.merge_from_dict({f"model.test_cfg.{k}": v for k, v in (test_cfg or {}).items()})
        model = build_trained(self.config, read_tensors(checkpoint), checkpoint)
        self.__dict__["model"] = model.requires_grad_(False)

    def _apply(self, fn: Callable, *args: Any, **kwargs: Any) -> "TrainedModel":
        self.model._apply(fn)
        self.model._set_device(next(self.model.parameters()).device)  # of its data preprocessor
        return self


def read_tensors(checkpoint: str | PathLike) -> Mapping:
    """The weights in a file, or under another name that `load_from` takes."""
    return read_weights(checkpoint)["state_dict"]


@keeping_random_state()  # layers draw first weights
def build_trained(config: Config, tensors: Mapping, checkpoint: str | PathLike) -> Any:
    """A config's model in `eval` mode. `tensors`, from `checkpoint`, must hold all of its own."""
    with DefaultScope.overwrite_default_scope(config.get("default_scope", "mmdet")):
        try:
            model = revert_sync_batchnorm(MODELS.build(config.model))
        except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
            raise InputError(f"{config.filename}: {error}") from error
    try:
        load_whole(model, tensors)
    except InputError as error:
        raise InputError(f"{checkpoint} does not fit {config.filename}: {error}") from None
    return model.eval()


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Switch to `eval`, and then give every part the mode that it had."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes:
            part.training = mode
