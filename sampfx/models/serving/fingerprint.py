"""A digest of whatever in a model decides its results."""

from collections.abc import Iterator
from typing import Any

from torch import nn

import sampfx
from sampfx.datasets.superpixel_maps import SuperpixelGenerator
from sampfx.io.digests import digest
from sampfx.models.backbones import feature_cache
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.wrappers.trained_model import TrainedModel
from sampfx.runs.fingerprints import superpixel_fingerprint


def model_fingerprint(model: nn.Module, *settings: Any) -> str:
    """A model's weights, also those that its checkpoint does not hold, and further settings."""
    return digest(sampfx.__version__, *settings, *_model_parts(model))


def _model_parts(model: nn.Module) -> Iterator[Any]:
    # A buffer that no checkpoint holds follows from the config, or is drawn for a training's start.
    saved = set(map(id, model.state_dict(keep_vars=True).values()))
    buffers = [buffer for buffer in model.buffers() if id(buffer) in saved]
    yield feature_cache.digest([*model.parameters(), *buffers])
    for module in model.modules():
        if isinstance(module, FrozenBackbone):
            yield module.fingerprint
        elif isinstance(module, TrainedModel):
            yield module.config.model
            yield from _model_parts(module.model)
        if isinstance(maker := getattr(module, "superpixels", None), SuperpixelGenerator):
            yield superpixel_fingerprint(maker.method, maker.counts, maker.params)
