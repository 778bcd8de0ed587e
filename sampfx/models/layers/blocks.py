"""Layers on (B, H, W, C) tensors, the layout in which a CPU convolves and normalises fastest."""

import torch.nn.functional as F
from torch import Tensor, nn


class Conv(nn.Conv2d):
    """A padded 3x3 convolution."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, 3, stride, padding=1)

    def forward(self, cells: Tensor) -> Tensor:
        # Across one column, oneDNN's strided bfloat16 kernel gives a wrong gradient, even NaN.
        if self.training and self.stride[1] > 1 and cells.shape[2] == 1:
            cells = F.pad(cells, (0, 0, 0, 1))
        return super().forward(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class ResidualBlock(nn.Module):
    """Starts as the identity. Its norm is per cell, so the image's size has no effect on it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.conv = Conv(channels, channels)
        self.out = zeroed(nn.Linear(channels, channels))

    def forward(self, cells: Tensor) -> Tensor:
        return cells + self.out(F.gelu(self.conv(self.norm(cells))))


def zeroed(layer: nn.Linear, bias: float = 0.0) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, bias)
    return layer


def unfold_cells(cells: Tensor) -> Tensor:
    """(B, H, W, 4 * C) to (B, 2 * H, 2 * W, C)."""
    batch, height, width = cells.shape[:3]
    rows = cells.unflatten(3, (2, -1)).transpose(2, 3)
    return rows.reshape(batch, 2 * height, 2 * width, -1)
