"""Feature maps on disk, found again by the pixels that they were computed from."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from mmengine.logging import print_log
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from sampfx.io import digests
from sampfx.io.atomic import atomic_file

# Part of a folder's name. Raise it whenever the files, or a backbone's arithmetic, change.
VERSION = 1
GIB = 2**30
KEEP_FREE = 2 * GIB


def digest(tensors: Iterable[Tensor]) -> str:
    """A name for tensors' shapes and values."""
    parts: list[bytes | memoryview] = []
    for tensor in tensors:
        values = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
        parts += [repr(tuple(tensor.shape)).encode(), values.data]
    return digests.digest(*parts)[:32]


class FeatureCache:
    """One safetensors file for each input. Several processes may share a folder.

    Args:
        limit_gib: No file is added beyond this size, or to a nearly full disk.
    """

    def __init__(self, folder: Path, limit_gib: float) -> None:
        self.folder = folder
        self.room = limit_gib * GIB - sum(f.stat().st_size for f in folder.glob("*.safetensors"))
        self.full = False

    def get(self, key: str) -> tuple[Tensor, ...] | None:
        """The (B, C, H, W) maps, or None if they are absent or their file is damaged."""
        try:
            stored = load_file(self.folder / f"{key}.safetensors")
        except (OSError, SafetensorError):
            return None
        return tuple(stored[str(index)].permute(0, 3, 1, 2) for index in range(len(stored)))

    def put(self, key: str, maps: Sequence[Tensor]) -> None:
        if self.full:
            return
        self.room -= sum(item.numel() * item.element_size() for item in maps)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.room < 0 or shutil.disk_usage(self.folder).free < KEEP_FREE:
                raise OSError("it is full")
            stored = {str(n): item.permute(0, 2, 3, 1).contiguous() for n, item in enumerate(maps)}
            with atomic_file(self.folder / f"{key}.safetensors") as file:
                file.write(save(stored))
        except OSError as error:  # a training needs no cache
            self.full = True
            print_log(f"{self.folder} takes no more features: {error}", "current")
