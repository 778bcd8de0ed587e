"""The one door for configs. A config file is a program; one in a weights file is only data."""

import os
from collections.abc import Mapping
from typing import Any

from mmengine import Config

from sampfx.errors import InputError
from sampfx.io.stored_types import check_stored
from sampfx.resources import mim_folder
from sampfx.upstream.config_bases import PREFIX

# JSON has no tuples, and mmcv takes nothing else for a size.
TUPLE = "__tuple__"
# They belong to a training's machine, and no weights file may say where to write.
_LOCAL_FIELDS = "cache_dir", "cache_in_eval", "cache_limit_gib"


def read_config(path: str | os.PathLike, *required: str) -> Config:
    """Read a file, or `sampfx::FAMILY/NAME.py`, that must have the `required` fields."""
    name = os.fspath(path)
    file = mim_folder() / "configs" / name.removeprefix(PREFIX) if name.startswith(PREFIX) else name
    try:
        # Formatting would cost a second each time that a runner logs or saves the config.
        config = Config.fromfile(file, format_python_code=False)
    except Exception as error:  # a program may raise anything
        raise InputError(f"{name}: {type(error).__name__}: {error}") from error
    for field in required:
        if not config.get(field):
            raise InputError(f"{name}: the config has no `{field}`")
    return config


def storable_config(config: Config) -> dict[str, Any]:
    """The model and its test pipeline as JSON values, for a weights file's `meta["config"]`."""
    dataset = config.test_dataloader.dataset
    while "pipeline" not in dataset:  # a wrapper of one data set, or of several
        dataset = dataset["dataset"] if "dataset" in dataset else dataset["datasets"][0]
    kept = {"model": config.model, "test_dataloader": {"dataset": {"pipeline": dataset.pipeline}}}
    stored = _to_json({"default_scope": config.get("default_scope", "mmdet"), **kept})
    _checked(stored)  # what would be refused then is refused now
    return stored


def restored_config(meta: Mapping[str, Any], path: str | os.PathLike) -> Config:
    """The config in the `meta` of this weights file. It holds only what `stored_types` lists."""
    if not isinstance(stored := meta.get("config"), dict) or not stored.get("model"):
        raise InputError(
            f"{path} holds only weights: give its config as the model, and it as the checkpoint"
        )
    try:
        kept = {name: stored[name] for name in ("default_scope", "model", "test_dataloader")}
        config = Config(_checked(kept), format_python_code=False)
    except (InputError, KeyError, TypeError) as error:
        raise InputError(f"{path}: its config cannot be used: {error}") from None
    vars(config)["_filename"] = os.fspath(path)  # for messages; the constructor would read it
    return config


def _to_json(value: Any) -> Any:
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _to_json(item) for key, item in value.items() if key not in _LOCAL_FIELDS}
    if isinstance(value, list | tuple):
        items = [*map(_to_json, value)]
        return {TUPLE: items} if isinstance(value, tuple) else items
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"only plain values can be stored as a config; got {value!r}")


def _checked(stored: dict[str, Any]) -> dict[str, Any]:
    fields = _from_json(stored)
    for name, value in fields.items():
        check_stored(value, name)
    return fields


def _from_json(value: Any) -> Any:
    if isinstance(value, dict) and TUPLE in value:
        return tuple(_from_json(value[TUPLE]))
    if isinstance(value, dict):
        return {key: _from_json(item) for key, item in value.items() if key not in _LOCAL_FIELDS}
    return [*map(_from_json, value)] if isinstance(value, list) else value
