"""Refuse a checkpoint that does not fit. mmdet only warns, and then tests random weights."""

from collections.abc import Mapping
from typing import Any

from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError
from sampfx.models.wrappers.base import unwrapped


class WholeWeights(BaseModule):
    """Needs all of its tensors from a checkpoint. A training may start from some of them.

    A training is known by its call of `init_weights`.
    """

    # A part that is added to someone's detector may start from none.
    IS_ADDITION = False
    _is_copy = False

    def __setstate__(self, state: dict) -> None:
        # `EMAHook` copies a model before that call, and loads the same checkpoint into both.
        super().__setstate__({**state, "_is_copy": True})

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        own = self.state_dict(prefix=prefix)
        starts = self.is_init and (self.IS_ADDITION or len(misfits(own, state_dict)) < len(own))
        if not (starts or self._is_copy):
            check_fit(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)


def check_fit(module: nn.Module, state_dict: Mapping, prefix: str = "", *_: Any) -> None:
    """Raise unless a checkpoint holds every tensor of a module. It also serves as a load hook."""
    # Older checkpoints lack batch norm's counters, which no prediction needs.
    own = {k: v for k, v in module.state_dict(prefix=prefix).items() if "num_batches" not in k}
    if unfit := misfits(own, state_dict):
        raise InputError(
            f"the checkpoint is of another model: {len(unfit)} of the {len(own)} tensors of "
            f"{type(module).__name__} are missing or have another shape, such as {unfit[0]}"
        )


def load_whole(model: nn.Module, state_dict: Mapping) -> None:
    """Load any model, which need not be `WholeWeights`, and check its fit."""
    # As a hook, the check comes after a detector's own renaming of older keys.
    with unwrapped(model)._register_load_state_dict_pre_hook(check_fit, with_module=True):
        model.load_state_dict(state_dict, strict=False)


def misfits(wanted: Mapping[str, Tensor], found: Mapping[str, Tensor]) -> list[str]:
    """The names of the wanted tensors that are missing or have another shape."""
    return [name for name in wanted if name not in found or found[name].shape != wanted[name].shape]
