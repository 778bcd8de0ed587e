"""Any of timm's networks as a backbone, with maps at the strides that a neck asks for."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# How timm's transformers are told that the input's size varies.
ANY_SIZE: tuple[dict, ...] = {"dynamic_img_size": True}, {"strict_img_size": False}, {}
# Some need whole attention windows on their coarsest map. These are the usual sides, in cells.
WINDOWS = 1, 7, 8, 12, 16


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Any network of the timm library as a backbone.

    For each stride, it takes the network's deepest map that is no coarser, and resamples it to that
    stride. The attribute `channels` has the widths of the resulting maps.

    The input must be RGB, normalised with ImageNet's mean and standard deviation, as in sampfx's
    configs. That holds even for a network that was trained with other values.

    Args:
        name: The network's name in timm. It must support `features_only=True`, and accept inputs of
            different sizes.
        strides: The strides of the maps to return. The detector supplies those that its neck needs.
        pretrained: Start from timm's weights, which `init_weights` downloads.
        norm_eval: Freeze batch norm's statistics, which small batches would spoil.
        drop_path_rate: timm's rate of stochastic depth, for the networks that have it.
    """

    mean: Tensor
    std: Tensor
    is_init: bool

    def __init__(
        self,
        name: str,
        strides: Sequence[int] = (4, 8, 16, 32),
        pretrained: bool = True,
        norm_eval: bool = True,
        drop_path_rate: float | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.name, self.strides = name, list(strides)
        self.pretrained, self.norm_eval = pretrained, norm_eval
        whole, self.options = _create_for_any_size(name, {"drop_path_rate": drop_path_rate})
        reductions = whole.feature_info.reduction()
        nearest = [_nearest(reductions, stride) for stride in strides]
        used = sorted(set(nearest))
        self.sources = [used.index(n) for n in nearest]
        self.options["out_indices"] = [whole.feature_info.out_indices[n] for n in used]
        self.network = _create(name, **self.options)
        self.channels = [whole.feature_info.channels()[n] for n in nearest]
        own = self.network.pretrained_cfg
        mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        own_mean, own_std = torch.tensor([own["mean"], own["std"]])[..., None, None]
        self.register_buffer("mean", (own_mean - mean) / std, persistent=False)
        self.register_buffer("std", own_std / std, persistent=False)
        self.eval()
        self._freeze_unused(self._choose_padding(math.lcm(*reductions)))
        self.train()

    def init_weights(self) -> None:
        if self.pretrained and not self.init_cfg and not self.is_init:
            trained = _create(self.name, pretrained=True, **self.options)
            self.network.load_state_dict(trained.state_dict())
        if self.init_cfg:
            super().init_weights()
        # Otherwise mmengine would call the `init_weights` of timm's modules, which draws anew.
        self.is_init = True

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for layer in self.modules() if self.norm_eval else ():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        height, width = images.shape[2:]
        padding = 0, -width % self.divisor, 0, -height % self.divisor
        padded = F.pad((images - self.mean) / self.std, padding)
        found, maps = self.network(padded), []
        if getattr(self.network, "output_fmt", "NCHW") == "NHWC":
            found = [item.permute(0, 3, 1, 2) for item in found]
        for source, stride in zip(self.sources, self.strides, strict=True):
            item, size = found[source], [-(-side // stride) for side in padded.shape[2:]]
            if list(item.shape[2:]) != size:
                item = F.interpolate(item, size, mode="bilinear")
            maps.append(item[:, :, : -(-height // stride), : -(-width // stride)])
        return tuple(maps)

    def _choose_padding(self, cell: int) -> tuple[Tensor, ...]:
        """Find the least `divisor` of the input with which it runs, and return that run's maps."""
        for cells in WINDOWS:
            self.divisor = cell * cells
            side = max(self.divisor, 2 * cell)
            try:
                with torch.enable_grad():
                    return self(torch.zeros(1, 3, side, side + self.divisor))
            except (AssertionError, RuntimeError) as error:
                failure = error
        raise InputError(f"timm's {self.name} takes inputs of one size only: {failure}")

    @torch.enable_grad()
    def _freeze_unused(self, maps: Sequence[Tensor]) -> None:
        """Distributed training needs a gradient for every parameter that asks for one."""
        parameters = [item for item in self.parameters() if item.requires_grad]
        total = torch.stack([item.sum() for item in maps]).sum()
        gradients = torch.autograd.grad(total, parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)


def _nearest(reductions: Sequence[int], stride: int) -> int:
    """The position of the last map that is fine enough, or else of the first."""
    finer = [n for n, reduction in enumerate(reductions) if reduction <= stride]
    return finer[-1] if finer else 0


def _create(name: str, **options: Any) -> Any:
    import timm  # slow to import

    return timm.create_model(name, features_only=True, **options)


def _create_for_any_size(name: str, options: dict) -> tuple[Any, dict]:
    """The network with all its maps, and the options that it took."""
    for sizing in ANY_SIZE:
        try:
            return _create(name, **sizing | options), sizing | options
        except (TypeError, RuntimeError) as error:  # an unknown option, or an unknown name
            failure = error
    raise InputError(f"timm cannot make a backbone of {name}: {failure}")
