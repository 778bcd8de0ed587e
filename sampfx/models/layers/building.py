"""Build a detector's parts, and their losses, assigners and samplers, from their configs."""

from collections.abc import Mapping
from typing import Any

from mmdet.registry import MODELS
from mmengine import Config, Registry

from sampfx.errors import InputError

SIGMOID_LOSS = {"type": "CrossEntropyLoss", "use_sigmoid": True}


def part_class(config: Mapping) -> Any:
    return MODELS.get(config["type"]) if isinstance(config["type"], str) else config["type"]


def build_part(config: Mapping, **known: Any) -> Any:
    """Build a part with what its detector knows added to its config."""
    for name in known.keys() & config.keys():
        if config[name] != known[name]:
            raise InputError(f"{config['type']}: the detector sets {name} to {known[name]}")
    return MODELS.build(Config({**known, **config}).to_dict())


def build_component(registry: Registry, given: Mapping | None, **default: Any) -> Any:
    """A config of the default's type, or of none, changes only the fields that it names."""
    config = dict(given or {})
    is_default = config.get("type", default["type"]) == default["type"]
    return registry.build(default | config if is_default else config)
