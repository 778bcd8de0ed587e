"""DeepFH's encoder-decoder, in plain torch (thesis 7.1.1).

Shapes: N images of H x W pixels, C channels. A map of pairs is (N, 4, H, W): at (y, x) it holds
a value for the pixel and its neighbour at each of `NEIGHBOURS`, and 0 where there is none.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

from sampfx.ops.superpixels.pixel_graph import NEIGHBOURS
from sampfx.superpixels.parameters import check_choice

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
STEM_WIDTH = 64


def compare_neighbours(maps: Tensor, compare: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Make a map of pairs from (N, C, H, W) with `compare`, which reduces the channels."""
    height, width = maps.shape[2:]
    planes = []
    for dy, dx in NEIGHBOURS:
        left, right = max(-dx, 0), max(dx, 0)
        here = maps[:, :, : height - dy, left : width - right]
        there = maps[:, :, dy:, right : width - left]
        planes.append(F.pad(compare(here, there), (left, right, 0, dy)))
    return torch.stack(planes, dim=1)


def cosine_distance(features: Tensor) -> Tensor:
    """The angle between neighbours' features as a share of 180 degrees (thesis Eq. 7.1)."""

    def angle(here: Tensor, there: Tensor) -> Tensor:
        # The gradient of the arc cosine is infinite at both ends.
        return (here * there).sum(dim=1).clamp(-1 + 1e-6, 1 - 1e-6).acos() / math.pi

    return compare_neighbours(F.normalize(features, dim=1), angle)


def euclidean_distance(features: Tensor) -> Tensor:
    """`1 - exp(-d)` of the root mean square difference d of neighbours' features."""

    def bounded(here: Tensor, there: Tensor) -> Tensor:
        return 1 - (-((here - there).square().mean(dim=1) + 1e-12).sqrt()).exp()

    return compare_neighbours(features, bounded)


def learned_distance(features: Tensor) -> Tensor:
    """Read four channels as the logits of the four distances."""
    exists = compare_neighbours(torch.ones_like(features[:1, :1]), lambda here, _: here[:, 0])
    # The sigmoid. torch's own rounds the last values of each thread's share differently.
    return ((features / 2).tanh() + 1) * (exists / 2)


class GroupNorm(nn.GroupNorm):
    """Groups of eight channels, with statistics that do not depend on the number of threads."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels // math.gcd(channels, 8), channels)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.contiguous()).contiguous(memory_format=torch.channels_last)


DISTANCES = {
    "cosine": cosine_distance,
    "euclidean": euclidean_distance,
    "learned": learned_distance,
}
NORMS: dict[str, Callable[[int], nn.Module]] = {"group": GroupNorm, "batch": nn.BatchNorm2d}


def _projection(inputs: int, outputs: int) -> nn.Conv2d:
    # Dilation does not change a 1x1 convolution. It stops torch from switching, on one thread,
    # to a kernel that rounds differently, which would change the superpixels.
    return nn.Conv2d(inputs, outputs, 1, dilation=2)


def _upsample(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, size=like.shape[2:], mode="bilinear", align_corners=False)


class Encoder(nn.Module):
    """A ResNet of basic blocks, whose weights have torchvision's and timm's names."""

    def __init__(self, blocks: Sequence[int], norm: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, STEM_WIDTH, 7, stride=2, padding=3, bias=False)
        self.bn1 = norm(STEM_WIDTH)
        self.widths = [STEM_WIDTH]
        for stage, depth in enumerate(blocks):
            inputs, width = self.widths[-1], STEM_WIDTH * 2**stage
            first = BasicBlock(inputs, width, norm_layer=norm)
            if stage > 0:
                shortcut = nn.Sequential(nn.Conv2d(inputs, width, 1, 2, bias=False), norm(width))
                first = BasicBlock(inputs, width, 2, shortcut, norm_layer=norm)
            rest = [BasicBlock(width, width, norm_layer=norm) for _ in range(depth - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(first, *rest))
            self.widths.append(width)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The outputs of the stem and of each stage, at strides 2, 4, 8 and so on."""
        stages = [self.bn1(self.conv1(images)).relu_()]
        maps = F.max_pool2d(stages[0], 3, stride=2, padding=1)
        for stage in range(1, len(self.widths)):
            maps = self.get_submodule(f"layer{stage}")(maps)
            stages.append(maps)
        return stages


class ConcatDecoder(nn.Module):
    """The papers' decoder: project each stage, upsample, concatenate and project again."""

    def __init__(self, stages: Sequence[int], width: int, channels: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(_projection(inputs, width) for inputs in stages)
        self.output = _projection(width * len(stages), channels)

    def forward(self, stages: list[Tensor], images: Tensor) -> Tensor:
        # The last projection commutes with upsampling, so both it and the concatenation stay
        # on the finest stage's grid, and only the result is made at full resolution.
        parts = [
            _upsample(conv(maps).relu_(), stages[0])
            for conv, maps in zip(self.laterals, stages, strict=True)
        ]
        return _upsample(self.output(torch.cat(parts, dim=1)), images)


class StepwiseDecoder(nn.Module):
    """Upsample, add the next finer stage and convolve, until stride 2.

    The last step also sees the colour contrast of all neighbours, and predicts each pixel of its
    2x2 cell on its own. So boundaries fall on the right pixel with no full-resolution layer.
    """

    def __init__(
        self, stages: Sequence[int], width: int, channels: int, norm: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(_projection(inputs, width) for inputs in stages)
        self.steps = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=1, bias=False), norm(width), nn.ReLU(True)
            )
            for _ in stages
        )
        self.contrast = nn.Conv2d(len(NEIGHBOURS), width, 4, stride=2, padding=1)
        self.output = nn.Conv2d(width, 4 * channels, 3, padding=1)

    def forward(self, stages: list[Tensor], images: Tensor) -> Tensor:
        planar = images.contiguous()
        contrast = compare_neighbours(
            planar, lambda here, there: (here - there).square().sum(dim=1)
        )
        contrast = ((contrast + 1e-2).log() / 2 + 1).contiguous(memory_format=torch.channels_last)
        maps = None
        for stage in reversed(range(len(stages))):
            lateral = self.laterals[stage](stages[stage])
            if maps is not None:
                lateral += _upsample(maps, lateral)
            if stage == 0:
                lateral += self.contrast(contrast)
            maps = self.steps[stage](lateral)
        return F.pixel_shuffle(self.output(maps), 2)


class AffinityNetwork(nn.Module):
    """From images to the distances of neighbouring pixels, which the papers call affinities.

    The defaults are the papers' network.

    Args:
        blocks: Residual blocks in each stage: (2, 2, 2, 2) is ResNet-18, (3, 4, 6, 3) ResNet-34.
        norm: "group" or "batch".
        decoder: "concat" or "stepwise".
        width: Channels that the decoder takes from each stage.
        channels: Length of a pixel's feature vector.
        distance: "cosine" or "euclidean" between feature vectors, or "learned", for which the
            decoder predicts the distances themselves and `channels` is not used.
    """

    arguments: Tensor
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        blocks: Sequence[int] = (1, 1, 1, 1),
        norm: str = "group",
        decoder: str = "concat",
        width: int = 32,
        channels: int = 128,
        distance: str = "cosine",
    ) -> None:
        super().__init__()
        check_choice("DeepFH's norm", norm, NORMS)
        check_choice("DeepFH's decoder", decoder, ("concat", "stepwise"))
        check_choice("DeepFH's distance", distance, DISTANCES)
        # The arguments travel with the weights, so any checkpoint can be used without its config.
        arguments = json.dumps([list(blocks), norm, decoder, width, channels, distance]).encode()
        self.register_buffer("arguments", torch.tensor(list(arguments), dtype=torch.uint8))
        self.distance = DISTANCES[distance]
        self.stride = 2 ** (len(blocks) + 1)
        self.encoder = Encoder(blocks, NORMS[norm])
        if distance == "learned":
            channels = len(NEIGHBOURS)
        self.decoder: ConcatDecoder | StepwiseDecoder
        if decoder == "concat":
            self.decoder = ConcatDecoder(self.encoder.widths, width, channels)
        else:
            self.decoder = StepwiseDecoder(self.encoder.widths, width, channels, NORMS[norm])
        if distance == "learned":
            # Few pairs cross a boundary; starting from that spares the first steps.
            nn.init.constant_(self.decoder.output.bias, -3.0)  # type: ignore[arg-type]
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_state_dict(cls, tensors: Mapping[str, Tensor]) -> "AffinityNetwork":
        """Rebuild the network that had this `state_dict`."""
        # Building draws initial weights, which must not disturb a training's random numbers.
        with torch.random.fork_rng(devices=[]):
            network = cls(*json.loads(bytes(tensors["arguments"].tolist())))
        network.load_state_dict(tensors)
        return network

    def forward(self, images: Tensor) -> Tensor:
        """Map (N, 3, H, W) RGB in [0, 1], of any size, to a float32 map of pairs in [0, 1]."""
        height, width = images.shape[2:]
        padding = (0, -width % self.stride, 0, -height % self.stride)
        if any(padding):
            images = F.pad(images, padding, mode="replicate")
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        features = self.decoder(self.encoder(images), images)[:, :, :height, :width]
        with torch.autocast(features.device.type, enabled=False):
            return self.distance(features.float().contiguous())
