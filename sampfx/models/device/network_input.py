"""The images of a batch: their padding, and their pixels as they were on the host."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample, SampleList
from torch import Tensor

from sampfx.datasets.superpixel_maps import MADE_AHEAD, at_working_size
from sampfx.structures.frame import Frame

PIXELS = "input_pixels"


def by_padded_size(images: Tensor, samples: SampleList) -> Iterator[tuple[list[int], Tensor]]:
    """The positions of the images that have one padded size, and those images cut to it."""
    groups = defaultdict(list)
    for n, sample in enumerate(samples):
        groups[tuple(sample.get("pad_shape", images.shape[2:])[:2])].append(n)
    for (height, width), index in groups.items():
        group = images if len(index) == len(images) else torch.stack([images[n] for n in index])
        yield index, group[:, :, :height, :width]


def remember_pixels(preprocessor: Any, arguments: tuple, batch: Any) -> None:
    """A data preprocessor's forward hook: each sample keeps its (3, H, W) uint8 input."""
    if (
        not arguments
        or not isinstance(batch, dict)
        or getattr(preprocessor, "batch_augments", None)
    ):
        return
    for pixels, sample in zip(
        arguments[0]["inputs"], batch.get("data_samples") or (), strict=False
    ):
        if pixels.is_cpu and pixels.dtype == torch.uint8:
            sample.set_field(pixels.numpy(), PIXELS)


def forget_pixels(sample: DetDataSample) -> DetDataSample:
    """Without what only the model needed, which evaluators would otherwise collect and store."""
    for name in (PIXELS, MADE_AHEAD):
        sample.pop(name, None)
    return sample


def working_pixels(
    preprocessor: Any, image: Tensor, sample: DetDataSample, frame: Frame
) -> np.ndarray:
    """An image as RGB uint8 at its frame's working size."""
    if PIXELS in sample:
        return at_working_size(sample.get(PIXELS), frame)
    return network_pixels(image, frame, preprocessor)


def network_pixels(image: Tensor, frame: Frame, preprocessor: Any) -> np.ndarray:
    """The same by undoing the data preprocessor on a (3, H, W) input, for any detector."""
    image = image[:, : frame.input[0], : frame.input[1]].float()
    if hasattr(preprocessor, "mean"):
        image = torch.addcmul(preprocessor.mean, image, preprocessor.std)
    planes = image.round().clamp_(0, 255).byte().cpu().numpy()
    is_rgb = getattr(preprocessor, "_channel_conversion", False)
    return at_working_size(planes[::-1] if is_rgb else planes, frame)
