"""A pretrained backbone that is never trained, never saved, and computed once for each image."""

import logging
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.logging import MMLogger
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.models.backbones.feature_cache import VERSION, FeatureCache, digest
from sampfx.models.device.network_input import PIXELS, by_padded_size
from sampfx.models.device.precision import fast_dtype

_CASTING = threading.Lock()  # the first images may come on several threads


@MODELS.register_module()
class FrozenBackbone(BaseModule):
    """Wraps a pretrained backbone that is not trained, and can cache its features.

    The weights are loaded when the model is built. They are not part of the model's checkpoints,
    optimiser or moving averages.

    Args:
        backbone: The config of any backbone. Its `init_weights` must load the pretrained weights.
        cache_dir: A folder in which training stores the features of each input. The backbone then
            runs only once for each variant of an image, so use augmentations with few outcomes,
            such as a flip or `Repeatable`.
        cache_limit_gib: The cache stops growing at this size.
        cache_in_eval: Also cache the features of validation and test images.
        mixed_precision: Compute in bfloat16 where the hardware supports it.
        init_cfg: Replaces the backbone's own `init_cfg`.
    """

    network: nn.Module

    def __init__(
        self,
        backbone: dict,
        cache_dir: str | None = None,
        cache_limit_gib: float = 32.0,
        cache_in_eval: bool = False,
        mixed_precision: bool = True,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__()
        backbone = {**backbone, "init_cfg": init_cfg} if init_cfg else backbone
        network = MODELS.build(backbone)
        _init_quietly(network)
        network.requires_grad_(False).eval()
        self.__dict__["network"] = network
        self.settings = {key: value for key, value in backbone.items() if key != "folder"}
        if not mixed_precision:
            self.settings["mixed_precision"] = False
        self.cache_dir = cache_dir
        self.cache_limit_gib = cache_limit_gib
        self.cache_in_eval = cache_in_eval
        self.mixed_precision = mixed_precision
        # Taken before any cast, so that it is the same on every machine.
        self.fingerprint = digest([*network.state_dict().values(), _as_tensor(self.settings)])
        self._keys: dict[str, str] = {}

    @cached_property
    def cache(self) -> FeatureCache:
        folder = Path(str(self.cache_dir)).expanduser() / f"v{VERSION}-{self.fingerprint}"
        return FeatureCache(folder, self.cache_limit_gib)

    def _apply(self, fn: Callable, *args: Any, **kwargs: Any) -> "FrozenBackbone":
        self.network._apply(fn)
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(item.to(images.dtype) for item in self.forward_mixed(images))

    def forward_mixed(self, images: Tensor) -> tuple[Tensor, ...]:
        """The maps in the type that they were computed in, for a caller that uses autocast."""
        return self._maps(images, [None] * len(images)) if self.training else self._compute(images)

    def forward_samples(self, images: Tensor, samples: SampleList) -> tuple[Tensor, ...]:
        """The same, but each image has only its own padding: the maps are padded instead."""
        groups = list(by_padded_size(images, samples))
        found = [self._maps(own, [samples[n].get(PIXELS) for n in index]) for index, own in groups]
        if len(groups) == 1:
            return found[0]
        order = np.argsort([n for index, _ in groups for n in index])
        stages = []
        for parts in zip(*found, strict=True):
            height, width = np.max([part.shape[2:] for part in parts], 0)
            padded = [F.pad(x, (0, width - x.shape[3], 0, height - x.shape[2])) for x in parts]
            stages.append(torch.cat(padded)[order])
        return tuple(stages)

    def _maps(self, images: Tensor, pixels: list[np.ndarray | None]) -> tuple[Tensor, ...]:
        if self.cache_dir is None or not (self.training or self.cache_in_eval):
            return self._compute(images)
        keys = [*map(self._key, images, pixels)]
        found: list[Any] = [*map(self.cache.get, keys)]
        if missing := [n for n, maps in enumerate(found) if maps is None]:
            # Rounded now as they will be when read, so that a run repeats with a warm cache.
            computed = [item.bfloat16().cpu() for item in self._compute(images[missing])]
            for k, n in enumerate(missing):
                found[n] = tuple(item[k : k + 1] for item in computed)
                self.cache.put(keys[n], found[n])
        stages = (torch.cat(x) if len(x) > 1 else x[0] for x in zip(*found, strict=True))
        return tuple(item.to(images.device, self._dtype(images)) for item in stages)

    def _key(self, image: Tensor, pixels: np.ndarray | None) -> str:
        """A digest of the input. Known pixels on the host spare fetching it from a GPU again."""
        if pixels is None or image.is_cpu:
            return digest([image[None]])
        name = digest([torch.from_numpy(pixels)]) + str(image.shape)
        if name not in self._keys:
            self._keys[name] = digest([image[None]])
        return self._keys[name]

    def _dtype(self, images: Tensor) -> torch.dtype:
        return fast_dtype(images.device) if self.mixed_precision else torch.float32

    @torch.no_grad()
    def _compute(self, images: Tensor) -> tuple[Tensor, ...]:
        dtype = self._dtype(images)
        with _CASTING:
            if next(self.network.parameters()).dtype != dtype:
                self.network.to(dtype)
        with torch.autocast(images.device.type, enabled=False):
            return tuple(self.network(images.to(dtype)))


def _init_quietly(network: BaseModule) -> None:
    """mmengine would log three lines for each tensor, also where a model is only used."""
    logger = MMLogger.get_current_instance()
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        network.init_weights()
    finally:
        logger.setLevel(level)


def _as_tensor(settings: dict) -> Tensor:
    return torch.tensor(list(repr(sorted(settings.items())).encode()), dtype=torch.uint8)
