"""The small network that names a logo (thesis 9.1.3), and the crops that it learns from.

Shapes: N boxes, xyxy in the pixels of one (3, H, W) image; G logos; K classes.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule, Sequential
from torch import Tensor, nn
from torchvision.ops import box_iou

from sampfx.ops.boxes import centres, sides
from sampfx.structures.windows import boxes_around

CROP_SIZE = 64
# A box that overlaps no logo by more is background.
BACKGROUND_IOU = 0.3


@MODELS.register_module()
class LogoClassifier(Sequential):
    """A small convolutional network that names the logo in a crop.

    It turns (N, 3, 64, 64) crops into (N, K + 1) logits, of which the last is the background's.

    Args:
        num_classes: The number of logos, K.
        widths: The channels of each stage. A stage is one convolution and a max pooling.
        hidden: The widths of the fully connected layers before the last.
        dropout: The dropout rate in those layers.
        kernel_size: The side of the convolutions' kernels.
    """

    def __init__(
        self,
        num_classes: int,
        widths: Sequence[int] = (32, 64, 128, 256),
        hidden: Sequence[int] = (512, 512),
        dropout: float = 0.3,
        init_cfg: dict | None = None,
        kernel_size: int = 3,
    ) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise([3, *widths]):
            convolution = nn.Conv2d(
                before, after, kernel_size, padding=kernel_size // 2, bias=False
            )
            layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
        layers.append(nn.Flatten())
        features = [widths[-1] * (CROP_SIZE >> len(widths)) ** 2, *hidden]
        for before, after in pairwise(features):
            layers += [nn.Dropout(dropout), nn.Linear(before, after), nn.ReLU()]
        super().__init__(*layers, nn.Linear(features[-1], num_classes + 1), init_cfg=init_cfg)
        self.num_classes = num_classes

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.contiguous(memory_format=torch.channels_last))


@MODELS.register_module()
class TimmLogoClassifier(BaseModule):
    """A network from timm in place of `LogoClassifier`, as in the thesis' table 9.6.

    Args:
        num_classes: The number of logos.
        name: The network's name in timm.
        size: The crops are enlarged to this side, for a network that needs larger inputs.
    """

    def __init__(
        self, num_classes: int, name: str, size: int = CROP_SIZE, init_cfg: dict | None = None
    ) -> None:
        import timm  # slow to import

        super().__init__(init_cfg)
        self.num_classes, self.size = num_classes, size
        self.network = timm.create_model(name, num_classes=num_classes + 1)

    def forward(self, crops: Tensor) -> Tensor:
        return self.network(F.interpolate(crops, self.size, mode="bilinear"))


def crop_boxes(image: Tensor, boxes: Tensor, angles: Tensor | None = None) -> Tensor:
    """(N, 3, 64, 64): each box stretched to a square, after a turn by (N,) radians."""
    size = 2 * CROP_SIZE  # four samples a pixel, against aliasing
    steps = (torch.arange(size, device=boxes.device) + 0.5) / size - 0.5
    angles = torch.zeros_like(boxes[:, 0]) if angles is None else angles
    axes = torch.stack([angles.cos(), angles.sin(), -angles.sin(), angles.cos()], 1).view(-1, 2, 2)
    to_grid = 2 / boxes.new_tensor([image.shape[2], image.shape[1]])
    across, down = (axes * sides(boxes)[..., None] * to_grid)[:, :, None].unbind(1)
    rows = (centres(boxes) * to_grid - 1)[:, None] + steps[:, None] * down
    grid = rows[:, :, None] + (steps[:, None] * across)[:, None]
    pixels = F.grid_sample(image.expand(len(boxes), -1, -1, -1), grid, align_corners=False)
    return F.avg_pool2d(pixels, 2)


def sample_boxes(
    logos: Tensor, ignored: Tensor, size: Sequence[int], counts: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Draw training boxes in an image of (height, width).

    Args:
        logos: (G, 4).
        ignored: Boxes that are neither logo nor background.
        counts: How many shifted logos, and at most how many boxes of background.

    Returns:
        The boxes, and the logo of each or -1.
    """
    device, extent = logos.device, logos.new_tensor([size[1], size[0]])
    gt_indices = torch.randint(max(len(logos), 1), (counts[0] * bool(len(logos)),), device=device)
    tries = 4 * counts[1]
    # Half of the background lies anywhere, and half is a part or the surroundings of a logo.
    lengths = extent.max() * 0.04 * 15 ** torch.rand(tries, 1, device=device)
    extents = lengths * (0.4 * torch.randn(tries, 2, device=device)).exp()
    others = boxes_around(torch.rand(tries, 2, device=device) * extent, extents)
    if len(logos):
        near = _shifted(logos[torch.randint(len(logos), (tries,), device=device)], 0.6)
        others = torch.where(torch.rand(tries, 1, device=device) < 0.5, near, others)
    clear = (box_iou(others, torch.cat([logos, ignored])) <= BACKGROUND_IOU).all(1)
    others = others[clear][: counts[1]]
    return (
        torch.cat([_shifted(logos[gt_indices], 0.08), others]),
        F.pad(gt_indices, (0, len(others)), value=-1),
    )


def _shifted(boxes: Tensor, spread: float) -> Tensor:
    shifts, scales = spread * torch.randn(2, len(boxes), 2, device=boxes.device)
    return boxes_around(centres(boxes) + shifts * sides(boxes), sides(boxes) * (1.5 * scales).exp())
