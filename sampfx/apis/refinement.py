"""Sharpen masks from anywhere, in one call."""

import functools
import os
from typing import Any

import numpy as np
import torch

import sampfx.plugin  # noqa: F401
from sampfx.errors import InputError
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.io.versions import file_state
from sampfx.models.serving.fingerprint import model_fingerprint
from sampfx.models.serving.mmdet_model import usable_device
from sampfx.models.wrappers.refined import FrozenRefiner
from sampfx.structures.masks import CompactMasks
from sampfx.upstream.onednn_cache import limit_kernel_cache


def refine(
    image: ImageLike,
    masks: Any,
    *,
    checkpoint: PathLike | None = None,
    config: PathLike | None = None,
    device: str | None = None,
) -> np.ndarray:
    """Fit the outlines of masks to their photograph.

    A mask that the model does not expect to improve comes back as it was, and none is emptied.
    The model stays in memory between calls.

    Args:
        image: A path, a PIL image or an RGB array.
        masks: (N, H, W) at the upright image's size: an array, a tensor or a list of (H, W). Bool,
            or numbers with one value for the object and zero elsewhere.
        checkpoint: The weights of a `MaskRefiner`. The default is `sampfx-refiner`.
        config: That refiner's config, if its model differs from `sampfx-refiner`.
        device: As torch names it. The default is a GPU if there is one.

    Returns:
        (N, H, W) bool, in the same order.
    """
    rgb = as_rgb(image)
    given = _checked(masks, rgb.shape[0], rgb.shape[1])
    # With their state, so that files that were written anew are read anew.
    states = tuple(file_state(path) for path in (checkpoint, config) if path)
    files = (path if path is None else os.fspath(path) for path in (checkpoint, config))
    return _remembered(*files, device, states)(rgb, given).to_dense()


class Refiner:
    """A loaded `MaskRefiner`, for compact masks. The arguments are those of `refine`."""

    def __init__(
        self,
        checkpoint: PathLike | None = None,
        config: PathLike | None = None,
        device: str | None = None,
    ) -> None:
        self.device = usable_device(device)
        limit_kernel_cache()
        given: dict[str, Any] = {"checkpoint": checkpoint, "config": config}
        frozen = FrozenRefiner(**{key: value for key, value in given.items() if value is not None})
        self.model, self.config = frozen.to(self.device).model, frozen.config

    def __call__(self, rgb: np.ndarray, masks: CompactMasks) -> CompactMasks:
        return self.model.refine(rgb, masks)

    def fingerprint(self) -> str:
        """A digest of everything, apart from image and masks, that decides the result."""
        return model_fingerprint(self.model, self.device.type, self.config.model)


@functools.lru_cache(maxsize=1)
def _remembered(
    checkpoint: PathLike | None, config: PathLike | None, device: str | None, states: tuple
) -> Refiner:
    return Refiner(checkpoint, config, device)


def _checked(masks: Any, height: int, width: int) -> CompactMasks:
    if not hasattr(masks, "__len__") or getattr(masks, "ndim", 3) != 3:
        got = getattr(masks, "shape", type(masks).__name__)
        raise InputError(f"masks must have the shape (N, {height}, {width}); got {got}")
    parts = [CompactMasks.empty(height, width)]
    for n, mask in enumerate(masks):
        if isinstance(mask, torch.Tensor):
            mask = (mask.float() if mask.is_floating_point() else mask).detach().cpu()
        pixels = np.asarray(mask)
        if pixels.shape != (height, width) or pixels.dtype.kind not in "biuf":
            raise InputError(
                f"mask {n} is {pixels.dtype} of shape {pixels.shape}; "
                f"the upright image needs numbers of shape {(height, width)}"
            )
        if pixels.dtype != bool and not ((pixels == 0) | (pixels == max(pixels.max(), 1))).all():
            raise InputError(
                f"mask {n} has several values from {pixels.min()} to {pixels.max()}: "
                "threshold scores first, and give each label a mask of its own"
            )
        parts.append(CompactMasks.from_dense(pixels[None]))
    return CompactMasks.cat(parts)
