"""Read and write checkpoints, and fetch files from the model hub. Reading never runs code."""

import json
import os
import pickle
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.io.versions import check_version
from sampfx.io.weights.damage import breaks_off, check_intact, damaged
from sampfx.io.weights.migration import migrate
from sampfx.resources import weights_folder
from sampfx.upstream.safe_globals import READS_TRAINING_CHECKPOINTS, allow_training_logs, refusal

FORMAT_VERSION = 2
HUB_FOLDER_VARIABLE = "SAMPFX_HUB_DIR"
SCHEMES = "hf://", "sampfx://"

_HEADER_KEY = "sampfx"
_HUB_NAME = re.compile(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?(?:/(.+))?")

PathLike = str | os.PathLike[str]


def fetch_hub_file(repo: str, filename: str, revision: str, folder: PathLike | None = None) -> Path:
    """Find a file of a Hugging Face repository, downloading it only if it is not on this machine.

    The order is `$SAMPFX_HUB_DIR/<repo>/<filename>`, the hub's cache, the network.

    Args:
        repo: Such as "timm/resnet18.a1_in1k".
        filename: The file's path in the repository.
        revision: A commit hash. A branch name also works, and stays as it was first downloaded.
        folder: A copy of the repository. If given, nowhere else is searched.
    """
    url = f"https://huggingface.co/{repo}/resolve/{revision}/{filename}"
    if folder is not None:
        path = Path(folder, filename).expanduser()
        if not path.is_file():
            raise InputError(f"{path} does not exist: save {url} there")
        return path

    root = os.environ.get(HUB_FOLDER_VARIABLE)
    if root and (path := Path(root, repo, filename).expanduser()).is_file():
        return path

    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repo, filename, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repo, filename, revision=revision))
    except Exception as error:  # the hub's HTTP library, and so its errors, vary with its version
        place = path if root else f"DIR/{repo}/{filename} and set {HUB_FOLDER_VARIABLE}=DIR"
        raise InputError(
            f"cannot download {url} ({type(error).__name__}): save that file as {place}"
        ) from error


def save_weights(
    path: PathLike,
    state_dict: Mapping[str, torch.Tensor],
    meta: Mapping[str, Any] | None = None,
    float16: bool = False,
) -> None:
    """Write a safetensors checkpoint, whole or not at all.

    Args:
        path: Must end in ".safetensors".
        state_dict: The tensors, all finite.
        meta: Plain JSON values. mmdet looks for `dataset_meta` and `cfg`, the config's text.
            With `config`, from `storable_config`, the file is a whole model.
        float16: Halve the size of matrices and kernels. Vectors stay as they are: they are small,
            and a variance may not fit.
    """
    path = Path(path)
    if path.suffix != ".safetensors":
        raise InputError(f"{path}: the name of a weights file must end in .safetensors")
    tensors = {}
    for name, tensor in state_dict.items():
        if float16 and tensor.is_floating_point() and tensor.ndim > 1:
            tensor = tensor.half()
        if not tensor.isfinite().all():
            raise InputError(f"{path} was not written: {name} is not finite as {tensor.dtype}")
        # safetensors refuses tied weights and channels-last strides.
        tensors[name] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    checksums = {name: _checksum(tensor) for name, tensor in tensors.items()}
    header = json.dumps({"version": FORMAT_VERSION, "meta": dict(meta or {}), "crc32": checksums})
    with atomic_file(path) as file:
        file.write(safetensors.torch.save(tensors, {_HEADER_KEY: header}))


def locate_weights(name: PathLike) -> Path:
    """The file that a path, `sampfx://NAME` or `hf://OWNER/NAME[@REVISION][/FILE]` stands for."""
    name = os.fspath(name)
    if name.startswith("sampfx://"):
        shipped = {path.stem: path for path in sorted(weights_folder().glob("*.safetensors"))}
        if (path := shipped.get(name.removeprefix("sampfx://"))) is None:
            raise InputError(f"{name}: the shipped weights are {', '.join(shipped)}")
        return path
    if name.startswith("hf://"):
        if (parts := _HUB_NAME.fullmatch(name)) is None:
            raise InputError(f"{name} is not of the form hf://OWNER/NAME[@REVISION][/FILE]")
        repo, revision, file = parts.groups()
        return fetch_hub_file(repo, file or "model.safetensors", revision or "main")
    return Path(name).expanduser()


def read_weights(path: PathLike, map_location: Any = "cpu") -> dict[str, Any]:
    """Read a safetensors file, or under any other name one that `torch.save` wrote.

    Args:
        path: A name that `locate_weights` takes, or an address of mmengine's, such as `https://`.
        map_location: As in `torch.load`. Safetensors are always read to the CPU, with float16
            widened to float32.

    Returns:
        A checkpoint as mmengine has it: `state_dict`, `meta` (perhaps empty), and whatever else
        a training run saved. An older file has been through `migrate`.
    """
    if "://" in (name := os.fspath(path)) and not name.startswith(SCHEMES):
        content = _download(name, map_location)
    elif not (path := locate_weights(path)).is_file():
        raise InputError(f"{path}: no such checkpoint file")
    elif path.suffix == ".safetensors":
        return _read_safetensors(path)
    else:
        content = read_torch_file(path, map_location)
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a {type(content).__name__}, not a checkpoint")
    checkpoint = content if "state_dict" in content else {"state_dict": content}
    tensors = checkpoint["state_dict"]
    if not isinstance(tensors, dict) or not any(map(torch.is_tensor, tensors.values())):
        raise InputError(f"{path} holds no state_dict")
    return migrate({"meta": {}, **checkpoint})


def read_torch_file(path: PathLike, map_location: Any = "cpu") -> Any:
    """`torch.load` for tensors, plain values and mmengine's logs; anything else is refused."""
    allow_training_logs()
    try:
        file = Path(path).expanduser().open("rb")
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"{path}: no such checkpoint file") from None
    with file:
        check_intact(file.name)
        try:
            return torch.load(file, map_location=map_location, weights_only=True)
        except pickle.UnpicklingError as error:
            raise refusal(path, error) from None
        except (MemoryError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:  # which one depends on the byte at which parsing fails
            raise InputError(f"{path} is truncated or is not a checkpoint") from error


def _download(address: str, map_location: Any) -> Any:
    from mmengine.runner import CheckpointLoader

    import sampfx.upstream.checkpoint_code  # noqa: F401

    if not READS_TRAINING_CHECKPOINTS:
        raise InputError(
            f"{address} could run code before torch 2.6: download it and give the file"
        )
    try:
        return CheckpointLoader.load_checkpoint(address, map_location, logger="silent")
    except (OSError, KeyError) as error:  # no such address, or no such model in a zoo
        raise InputError(f"cannot read {address}: {error}") from error


@contextmanager
def open_safetensors(path: Path) -> Iterator[Any]:
    """`safe_open` for a file that may be damaged, or lack a tensor that the caller asks for."""
    check_intact(path)
    try:
        with safe_open(path, "pt") as file:
            if "crc32" not in _header(file) and breaks_off(path):
                raise damaged(path)
            yield file
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is truncated or is not a safetensors checkpoint of this model"
        ) from error


def _read_safetensors(path: Path) -> dict[str, Any]:
    with open_safetensors(path) as file:
        header, tensors = _header(file), {}
        check_version(path, header["version"], 1, FORMAT_VERSION)
        for name in file.keys():  # noqa: SIM118
            tensor, checksum = file.get_tensor(name), header.get("crc32", {}).get(name)
            if checksum is not None and checksum != _checksum(tensor):
                raise damaged(path)
            tensors[name] = tensor.float() if tensor.dtype == torch.float16 else tensor
        meta = _with_tuples(header.get("meta", {}))
    return migrate({"state_dict": tensors, "meta": meta}, header["version"])


def _header(file: Any) -> dict[str, Any]:
    """A file without one is bare tensors."""
    text = (file.metadata() or {}).get(_HEADER_KEY)
    return {"version": FORMAT_VERSION} if text is None else json.loads(text)


def _checksum(tensor: torch.Tensor) -> int:
    return zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data) if tensor.numel() else 0


def _with_tuples(meta: dict[str, Any]) -> dict[str, Any]:
    """JSON has none, and mmdet's visualizer takes nothing else for a colour."""
    dataset_meta = meta.get("dataset_meta", {})
    if isinstance(dataset_meta.get("classes"), list):
        dataset_meta["classes"] = tuple(dataset_meta["classes"])
    if isinstance(palette := dataset_meta.get("palette"), list):
        dataset_meta["palette"] = [tuple(c) if isinstance(c, list) else c for c in palette]
    return meta
