"""A ResNet through conv4, with a second conv4 of stride 3 for the levels in between."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmdet.models import ResNet
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class BranchedResNet(ResNet):
    """The papers' backbone: a ResNet up to conv4, with an optional branch of stride 24.

    It returns the maps of conv2, conv3 and conv4. If any level's stride is a multiple of 24, it
    returns the branch's map too. The branch starts as a copy of the pretrained conv4, and then
    trains separately.

    Args:
        levels: The strides of the pyramid's levels. The detector supplies them, unless this
            backbone is inside a `FrozenBackbone`.
        kwargs: The arguments of mmdet's `ResNet`.
    """

    TAKES_LEVELS = True

    def __init__(self, levels: Sequence[int], **kwargs: Any) -> None:
        stages = {"strides": (1, 2, 2), "dilations": (1, 1, 1), "out_indices": (0, 1, 2)}
        super().__init__(num_stages=3, **{**stages, **kwargs})
        self.branch = None
        if any(level % 24 == 0 for level in levels):
            self.branch = copy.deepcopy(self.layer3)
            for layer in self.branch[0].modules():
                if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2):
                    layer.stride = (3, 3)
        # With AVX-512, oneDNN's backward pass of a strided 1x1 convolution on few channels in the
        # channels-last layout corrupts the heap. Taking the pixels first gives the same values.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1) != layer.stride:
                layer.register_forward_pre_hook(partial(_subsampled, layer.stride[0]))
                layer.stride = (1, 1)

    def init_weights(self) -> None:
        # Out of sight, or loading would report its tensors as missing.
        branch, self.branch = self.branch, None
        super().init_weights()
        self.branch = branch
        if branch is not None:
            branch.load_state_dict(self.layer3.state_dict())

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # Or each load of a whole ResNet would warn of them.
        for key in [
            key for key in state_dict if key.startswith((f"{prefix}layer4.", f"{prefix}fc."))
        ]:
            del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *args)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        # In this layout a CPU convolves 1.5 times as fast.
        stages = super().forward(images.contiguous(memory_format=torch.channels_last))
        return stages if self.branch is None else (*stages, self.branch(stages[1]))


@MODELS.register_module()
class StemResNet(BranchedResNet):
    """A `BranchedResNet` that also returns conv1, of stride 2, as its first map."""

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        stem: list[Tensor] = []
        with self.maxpool.register_forward_pre_hook(lambda _, inputs: stem.extend(inputs)):
            stages = super().forward(images)
        return (*stem, *stages)


def _subsampled(step: int, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][:, :, ::step, ::step]
