"""The one way to add behaviour to a detector."""

from collections.abc import Iterator
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from sampfx.errors import InputError


class DetectorWrapper(BaseDetector):
    """Holds a `detector`, and passes on whatever a subclass does not override.

    The detector's checkpoint keys, parameter names and attributes stay as they were. A subclass's
    own modules lie beside them.

    Args:
        detector: Its type, or a config, as a wrapper inside this one needs.
        fields: The rest of the detector's config, so a config inherits them unchanged.
    """

    # What precedes the detector's keys in a checkpoint.
    PREFIX = ""
    # It overrides `test_step`, which a wrapper around it would never call.
    IS_OUTERMOST = False

    def __init__(self, detector: str | dict, **fields: Any) -> None:
        super().__init__()
        del self.data_preprocessor  # the detector's serves
        config = detector_config(detector, fields)
        kind = MODELS.get(name) if isinstance(name := config.get("type"), str) else name
        if not (isinstance(kind, type) and issubclass(kind, BaseDetector)):
            raise InputError(f"`detector` must name a detector's class, such as MaskRCNN: {name!r}")
        if getattr(kind, "IS_OUTERMOST", False):
            raise InputError(f"{kind.__name__} must be the outermost model")
        self.detector = MODELS.build(config)
        self._register_state_dict_hook(_flatten_keys)

    def extract_feat(self, batch_inputs: Tensor) -> Any:
        return self.detector.extract_feat(batch_inputs)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> Any:
        return self.detector(batch_inputs, batch_data_samples, mode="tensor")

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        return self.detector.loss(batch_inputs, batch_data_samples)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        return self.detector.predict(batch_inputs, batch_data_samples, rescale=rescale)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            # Under a prefix the detector is only a part, whose heads hooks must not take for ours.
            is_part = self.PREFIX and name != "data_preprocessor"
            if is_part or name.startswith("_") or name == "detector":
                raise
            return getattr(self.detector, name)

    def named_modules(
        self, memo: set | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        # Parameters take their names from here, and layer-wise learning rates go by those.
        start = f"{prefix}." if prefix else ""
        for name, module in super().named_modules(memo, prefix, remove_duplicate):
            yield _moved(f"{name}.", f"{start}detector.", start + self.PREFIX)[:-1], module

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        added = tuple(f"{prefix}{name}." for name in self._modules if name != "detector")
        theirs = {key: state_dict.pop(key) for key in [*state_dict] if not key.startswith(added)}
        _move_keys(theirs, prefix + self.PREFIX, f"{prefix}detector.")
        state_dict.update(theirs)
        super()._load_from_state_dict(state_dict, prefix, *args)


def detector_config(detector: str | dict, fields: dict) -> dict:
    """The config of the detector that a wrapper's arguments describe."""
    own = detector if isinstance(detector, dict) else {"type": detector}
    if twice := sorted(own.keys() & fields.keys()):
        raise InputError(f"{twice[0]} is given both inside `detector` and beside it")
    return {**own, **fields}


def unwrapped(model: Any) -> Any:
    """The detector inside all wrappers, or the model itself."""
    return unwrapped(model.detector) if isinstance(model, DetectorWrapper) else model


def _flatten_keys(wrapper: DetectorWrapper, state_dict: dict, prefix: str, _: dict) -> None:
    # The metadata holds each module's version, by the same names.
    for entries in (state_dict, getattr(state_dict, "_metadata", {})):
        _move_keys(entries, f"{prefix}detector.", prefix + wrapper.PREFIX)


def _move_keys(entries: dict, old: str, new: str) -> None:
    moved = {_moved(key, old, new): value for key, value in entries.items()}
    entries.clear()
    entries.update(moved)


def _moved(name: str, old: str, new: str) -> str:
    return new + name.removeprefix(old) if name.startswith(old) else name
