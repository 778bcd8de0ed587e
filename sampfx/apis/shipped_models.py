"""The trained models that come with sampfx, as `model-index.yml` and its metafiles list them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from sampfx.caller_state import importing_libraries
from sampfx.errors import InputError
from sampfx.io.images import PathLike
from sampfx.resources import mim_folder, weights_folder

if TYPE_CHECKING:
    from sampfx.inference.backends import Backend

DEFAULT_MODEL = "sampfx-tiny"


@dataclass(frozen=True)
class ShippedModel:
    """A metafile's entry. `results` holds the measures on each data set."""

    name: str
    config: Path
    weights: Path
    results: list[tuple[str, dict[str, float]]]
    tasks: set[str]


def shipped_models() -> list[ShippedModel]:
    """Every entry that has weights. The others are configs to train."""
    root = mim_folder()
    index = yaml.safe_load((root / "model-index.yml").read_bytes())
    metafiles = [(root / name).read_bytes() for name in index["Import"]]
    return [
        ShippedModel(
            entry["Name"],
            root / entry["Config"],
            weights_folder() / Path(entry["Weights"]).name,
            [(item["Dataset"], item["Metrics"]) for item in entry.get("Results") or []],
            {item["Task"] for item in entry.get("Results") or []},
        )
        for metafile in metafiles
        if b"Weights" in metafile  # parsing the others would delay each start
        for entry in yaml.safe_load(metafile)["Models"]
        if entry.get("Weights")
    ]


def find_model(model: PathLike, checkpoint: PathLike | None = None) -> tuple[Path, PathLike]:
    """Resolve a model to its config and its checkpoint's name. One file may be both.

    The default model's config serves only a checkpoint that holds none of its own.
    """
    if Path(model).suffix in (".safetensors", ".onnx"):
        if not Path(model).is_file():
            raise InputError(f"{model}: no such model file")
        if checkpoint is not None:
            raise InputError(f"{model} holds its own weights, and takes no checkpoint")
        return Path(model), model
    if Path(model).is_file():
        if Path(model).suffix not in (".py", ".json", ".yaml", ".yml"):
            raise InputError(f"{model} is not a config; weights are given as the checkpoint")
        if checkpoint is None:
            raise InputError(f"{model} needs a checkpoint with its trained weights")
        return Path(model), checkpoint
    shipped = {entry.name: entry for entry in shipped_models()}
    if (entry := shipped.get(str(model))) is None:
        raise InputError(f"{model} is neither a config file nor one of: {', '.join(shipped)}")
    if entry.tasks == {"Superpixels"}:
        raise InputError(f"{model} makes superpixels, not proposals: use `sampfx superpixels`")
    if checkpoint is not None and entry.name == DEFAULT_MODEL and _holds_config(checkpoint):
        return Path(checkpoint), checkpoint
    return entry.config, entry.weights if checkpoint is None else checkpoint


def open_backend(
    model: PathLike, checkpoint: PathLike | None, device: str | None, changes: Mapping[str, Any]
) -> "Backend":
    """The arguments are those of `Proposer`. `changes` are fields of the model's `test_cfg`."""
    file, weights = find_model(model, checkpoint)
    if file.suffix == ".onnx":
        with importing_libraries():
            from sampfx.inference.backends.onnx_model import OnnxBackend
        return OnnxBackend(file, device, changes)
    with importing_libraries():
        import sampfx.plugin  # noqa: F401
        from sampfx.models.serving.mmdet_model import MmdetBackend
    return MmdetBackend(file, weights, device, changes)


def _holds_config(checkpoint: PathLike) -> bool:
    with importing_libraries():
        from sampfx.io.weights import read_weights  # an ONNX model does without torch
    return "config" in read_weights(checkpoint)["meta"]
