"""From configs and overrides to the rows of a table, and the trainings that they need.

A run's folder is named by a digest of all that decides its outcome. So equal runs are shared, and
a run is never taken for one with other settings.
"""

import copy
import functools
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config

from sampfx import __version__
from sampfx.apis.shipped_models import find_model, shipped_models
from sampfx.errors import InputError
from sampfx.io.configs import read_config
from sampfx.io.digests import digest, file_digest
from sampfx.io.images import PathLike
from sampfx.io.naming import natural_key, shortest_names
from sampfx.io.weights import locate_weights

_BOTH = "model", "data_preprocessor", "custom_hooks", "default_scope"
TRAINING_FIELDS = (
    *_BOTH,
    *("train_dataloader", "train_cfg", "val_dataloader", "val_cfg", "val_evaluator"),
    *("optim_wrapper", "param_scheduler", "auto_scale_lr", "load_from", "randomness"),
)
TEST_FIELDS = (*_BOTH, "test_dataloader", "test_cfg", "test_evaluator")
# No loss depends on these.
TEST_ONLY = {
    "model": ("test_cfg",),
    "model.soam_head": ("threshold",),
    "model.window_head": ("attention_power", "novelty", "second_looks"),
    "model.refinement_head": ("bilateral", "threshold", "opening", "closing", "gate_power"),
}


@dataclass(frozen=True)
class Training:
    """A config to train in a folder, after the trainings whose checkpoints it reads."""

    config: Config
    folder: Path
    after: tuple["Training", ...]

    @property
    def checkpoint(self) -> Path:
        """It exists only once the training has ended."""
        return self.folder / "final.pth"


@dataclass(frozen=True)
class Row:
    """A config to test in a folder, with a checkpoint that was given or that a training makes.

    The rows of several seeds have one name.
    """

    name: str
    config: Config
    folder: Path
    checkpoint: Path
    training: Training | None

    @property
    def seed(self) -> int | None:
        return self.config.randomness.get("seed") if self.training else None

    @property
    def results(self) -> Path:
        """The output folder of the test, for `proposals.json`."""
        return self.folder / "results"


def plan_rows(
    configs: Sequence[PathLike],
    work_dir: PathLike,
    grid: Mapping[str, Sequence[Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
    seeds: int = 1,
) -> list[Row]:
    """A row for each config, each combination of the grid's values and each seed. Nothing runs yet.

    Args:
        configs: Files, folders whose configs are taken in the order of their names, or names of
            shipped models, which are tested as they are.
        grid: The values of each dotted field, such as `{"model.test_cfg.windows": [500, 1000]}`.
        options: A value for each dotted field, in every row.
        checkpoint: Weights with which every row is tested, without any training.
        seeds: The trainings of each config, with its own seed and those that follow it.
    """
    if seeds < 1:
        raise InputError(f"each row needs at least one seed; got {seeds}")
    grid, store = grid or {}, Path(work_dir).resolve()
    rows, points = [], _points(grid).items()
    for name, (path, shipped) in _named(configs).items():
        given = locate_weights(checkpoint) if checkpoint else shipped
        for (label, point), shift in itertools.product(points, range(1 if given else seeds)):
            overrides = {**(options or {}), **point}
            config = _read(path, overrides, shift)
            _check_runnable(config, path)
            if given is None:
                training = _training(config, store, [path], shift)
                weights, identity = training.checkpoint, training.folder.name
            else:
                _check_without_training(config, overrides, given, path)
                training, weights, identity = None, given.resolve(), _content_digest(given)
            key = _digest(config, TEST_FIELDS, store, identity, __version__)
            rows.append(Row(name + label, config, store / "tests" / key, weights, training))
    if not rows:
        raise InputError("there is no row: give a config, and a value for each field of the grid")
    if seeds > 1 and not any(row.training for row in rows):
        raise InputError("nothing is trained, so more seeds change nothing: leave out --seeds")
    return rows


def _points(grid: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
    """Each combination of values once, by the end of its row's name."""
    points = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
    return {"".join(f" {field}={value}" for field, value in x.items()): x for x in points}


def _training(config: Config, store: Path, chain: list[Path], shift: int) -> Training:
    """Also puts the checkpoints of `trained_first` into the config."""
    if not config.get("train_dataloader"):
        raise InputError(f"{chain[-1]}: the config has no `train_dataloader`")
    after = []
    for field, other in config.get("trained_first", {}).items():
        if (path := Path(other).resolve()) in chain:
            raise InputError(f"{chain[-1]}: trained_first leads back to {path}")
        after.append(_training(_read(path, {}, shift), store, [*chain, path], shift))
        _set(config, field, str(after[-1].checkpoint), chain[-1])
    trained = copy.deepcopy(config)
    for field, value in config.get("train_with", {}).items():
        _set(trained, field, value, chain[-1])
    decisive = copy.deepcopy(trained)
    for part, names in TEST_ONLY.items():
        for name in names:
            (_get(decisive, part) or {}).pop(name, None)
    key = _digest(decisive, TRAINING_FIELDS, store)
    return Training(trained, store / "trainings" / key, tuple(after))


def _named(configs: Sequence[PathLike]) -> dict[str, tuple[Path, Path | None]]:
    """Each config once, by its row's name, with the weights of a shipped model."""
    sources: dict[Path, tuple[Path, Path | None]] = {}
    for given in map(Path, configs):
        rows = sorted(given.glob("[!_.]*.py"), key=natural_key)
        found = rows if given.is_dir() else [given] * given.exists()
        if found:
            sources |= {path.resolve(): (path.resolve(), None) for path in found}
        elif str(given) in (model.name for model in shipped_models()):
            config, weights = find_model(str(given))
            sources[given] = config, Path(weights)
        else:
            raise InputError(
                f"{given}: no such config or shipped model, or no config directly in this folder"
            )
    return dict(zip(shortest_names(list(sources), ".py"), sources.values(), strict=True))


def _read(path: Path, overrides: Mapping[str, Any], shift: int) -> Config:
    """With its seed raised by `shift`."""
    config = read_config(path, "model")
    config.setdefault("randomness", {"seed": 0})
    for field, value in overrides.items():
        if field not in (*TRAINING_FIELDS, *TEST_FIELDS, "log_level") and "." not in field:
            raise InputError(
                f"{path}: the runner does not read `{field}`, so it changes nothing; "
                "give a field's full path, such as model.test_cfg.windows"
            )
        _set(config, field, value, path)
    if shift:
        config.randomness = {
            **config.randomness,
            "seed": (config.randomness.get("seed") or 0) + shift,
        }
    return config


def metrics_of(evaluator: Any) -> list[dict]:
    """The configs of the metrics in an evaluator's."""
    if isinstance(evaluator, list | tuple):
        return [metric for part in evaluator for metric in metrics_of(part)]
    return metrics_of(evaluator["metrics"]) if "metrics" in evaluator else [evaluator]


def _check_runnable(config: Config, path: Path) -> None:
    for field in ("test_dataloader", "test_evaluator"):
        if not config.get(field):
            raise InputError(f"{path}: the config has no `{field}`")


def _check_without_training(
    config: Config, overrides: Mapping[str, Any], weights: Path, path: Path
) -> None:
    if not weights.is_file():
        raise InputError(f"{weights}: no such checkpoint file")
    for field in overrides:
        trains = field.partition(".")[0] not in (*TEST_FIELDS, "log_level", "randomness")
        if trains or field.startswith("model.train_cfg"):
            raise InputError(f"{path}: nothing is trained, so `{field}` changes nothing")
    for field in config.get("trained_first", {}):
        if field.partition(".")[0] in TEST_FIELDS:
            raise InputError(f"{path}: `{field}` needs a training, so it cannot take a checkpoint")


def _get(config: Any, field: str) -> Any:
    for step in filter(None, field.split(".")):
        if isinstance(config, list):
            config = config[int(step)] if step.isdigit() and int(step) < len(config) else None
        else:
            config = config.get(step) if isinstance(config, Config | dict) else None
    return config


def _set(config: Config, field: str, value: Any, path: Path) -> None:
    """Replace one value. mmengine's merge would also create a misspelt parent."""
    parent, _, name = field.rpartition(".")
    if not isinstance(holder := _get(config, parent), Config | dict):
        raise InputError(
            f"{path}: cannot set {field}, because `{parent}` is not a dict in the config"
        )
    holder[name] = value


def _digest(config: Config, fields: Sequence[str], store: Path, *more: str) -> str:
    def stamped(value: Any, root: str) -> Any:
        """With the content of each file in place of its name."""
        if isinstance(value, dict):
            root = value.get("data_root") or root
            return {str(key): stamped(item, root) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [stamped(item, root) for item in value]
        if isinstance(value, str) and value.startswith(str(store / "trainings")):
            return value.removeprefix(str(store))  # its name is a digest already
        if isinstance(value, str) and os.path.isfile(file := Path(root, value)):
            return _content_digest(file)
        return value

    decisive = [stamped(config.get(field), "") for field in fields]
    text = json.dumps([decisive, more], sort_keys=True, default=repr)
    return digest(text.encode())[:12]


def _content_digest(file: Path) -> str:
    return _file_digest(file.resolve(), file.stat().st_mtime_ns, file.stat().st_size)


@functools.cache
def _file_digest(path: Path, *_version: int) -> str:
    return file_digest(path)
