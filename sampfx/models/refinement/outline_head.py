"""Redraws large coarse masks cell by cell on the fine map, which their grids are too rough for.

Shapes: N windows with a field of F x F; a fine map of C channels.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from sampfx.models.device.transfers import upload
from sampfx.models.layers.blocks import ResidualBlock, zeroed
from sampfx.models.layers.building import build_component
from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import Pyramid, WindowMasks, fitting_levels, in_chunks

CHUNK = 32


@MODELS.register_module()
class OutlineHead(BaseModule):
    """Redraws large masks at the resolution of the fine feature map.

    For each window, it predicts a linear classifier of the fine features. That classifier varies
    over the window, and is called the field. The field starts from what tells the inside of the
    mask from the outside nearby, as a guided filter does. The head therefore works on the masks of
    any window head. The field is applied on the CPU, and only to the masks that survive the
    ranking.

    Args:
        in_channels: The channels of each level. The detector supplies them.
        fine_channels: The channels of the fine map. The detector supplies them.
        channels: The width of the head's layers.
        blocks: The number of its residual blocks.
        field_size: The field is a grid of this side.
        min_side: A mask is redrawn if its window's longer side has at least this many input pixels.
        samples: How many windows training takes from an image.
        loss_grid: The loss samples this many points along each side of a window.
        loss_mask: The config of the loss. The default is `OutlineLoss`.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        fine_channels: int,
        channels: int = 32,
        blocks: int = 3,
        field_size: int = 16,
        min_side: float = 144,
        samples: int = 12,
        loss_grid: int = 80,
        loss_mask: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.field_size, self.min_side = field_size, min_side
        self.samples, self.loss_grid = samples, loss_grid
        self.loss_mask = build_component(MODELS, loss_mask, type="OutlineLoss", edge_weight=4.0)
        self.sharpen = nn.Sequential(ResidualBlock(fine_channels), ResidualBlock(fine_channels))
        self.from_level = nn.Linear(max(in_channels), channels)
        self.from_mask = nn.Linear(2 * fine_channels + 4, channels)
        self.from_whole = nn.Linear(2 * channels + 2, 2 * channels)
        self.blocks = nn.Sequential(
            *(ResidualBlock(channels) for _ in range(blocks)), nn.LayerNorm(channels)
        )
        self.to_field = zeroed(nn.Linear(channels + fine_channels, fine_channels + 4))

    def sharpened(self, pyramid: Pyramid) -> Pyramid:
        """With the fine map that the fields judge."""
        fine = self.sharpen(pyramid.fine.permute(0, 2, 3, 1))
        return replace(pyramid, fine=fine.permute(0, 3, 1, 2))

    def forward(self, sharp: Pyramid, masks: WindowMasks) -> list[Tensor]:
        """The fields' (N, F, F, C) weights and (N, 2F, 2F) biases. The masks get no gradient."""
        return in_chunks(lambda part: self._field(sharp, part), CHUNK, masks)

    def loss(
        self,
        sharp: Pyramid,
        masks: WindowMasks,
        fields: Sequence[Tensor],
        samples: Samples,
        objects: Sequence[Objects],
    ) -> dict[str, Tensor]:
        """The fields of these masks should give the objects of the samples."""
        (weights, biases), size = fields, self.loss_grid
        weights = F.interpolate(weights.permute(0, 3, 1, 2), size, mode="bilinear")
        logits = (weights.permute(0, 2, 3, 1) * sharp.read_fine(masks, size)).sum(3)
        logits = logits + F.interpolate(biases[:, None], size, mode="bilinear")[:, 0]
        # The features are those of a point, so the target must not be its whole cell's mean.
        shares = upload(samples.shares(objects, 3 * size)[:, 1::3, 1::3], logits)
        return {"loss_outline": self.loss_mask(logits, shares, avg_factor=len(masks) + 2)}

    def _field(self, sharp: Pyramid, masks: WindowMasks) -> tuple[Tensor, Tensor]:
        size = self.field_size
        logits = F.interpolate(masks.logits.detach()[:, None], 2 * size, mode="bilinear")
        levels = fitting_levels(masks.boxes, sharp.strides, size)
        context = self.from_level(sharp.read(replace(masks, levels=levels), size))
        detail = sharp.read_fine(masks, 2 * size).to(context.dtype)
        means, surroundings, contrast, inside = _guides(
            detail, (logits / 2).tanh().to(detail.dtype)
        )
        corners = (logits / 4).tanh().view(-1, size, 2, size, 2).transpose(2, 3).flatten(3)
        cells = context + self.from_mask(torch.cat([means, contrast, corners.to(means.dtype)], 3))
        cells = self.blocks(self._in_view_of_whole(cells, inside, masks.boxes))

        field = self.to_field(torch.cat([cells, contrast], 3))
        weights, changes = field[..., 4:], field[..., :4].float().unflatten(3, (2, 2))
        # The weights act on what a cell has over its surroundings.
        offsets = (weights.float() * surroundings).sum(3)[:, None]
        biases = F.interpolate(offsets, 2 * size, mode="bilinear")
        return weights, (logits + 2 * changes.transpose(2, 3).reshape(logits.shape) - biases)[:, 0]

    def _in_view_of_whole(self, cells: Tensor, inside: Tensor, boxes: Tensor) -> Tensor:
        """Scale and shift all cells by how the mask's inside and outside look, and by its size."""
        shares = torch.cat([1 + inside, 1 - inside], 3).flatten(1, 2).mT
        halves = torch.bmm(shares, cells.flatten(1, 2)) / (shares.sum(2, keepdim=True) + 1)
        whole = self.from_whole(torch.cat([halves.flatten(1), (sides(boxes) / 256).log()], 1))
        scale, shift = whole[:, None, None].chunk(2, 3)
        return torch.addcmul(shift, cells, 1 + scale)


def _guides(detail: Tensor, signs: Tensor) -> list[Tensor]:
    """A guided filter's terms, from (N, 2F, 2F, C) features and the (N, 1, 2F, 2F) mask in [-1, 1].

    Returns:
        (N, F, F, any) each: the features, their local mean, their local covariance with the mask,
        and the mask.
    """
    detail = detail.permute(0, 3, 1, 2)
    means, products, inside = (F.avg_pool2d(x, 2) for x in (detail, detail * signs, signs))
    surroundings = _blur(means)
    contrast = 2 * (_blur(products) - surroundings * _blur(inside))
    return [x.permute(0, 2, 3, 1) for x in (means, surroundings, contrast, inside)]


def _blur(maps: Tensor) -> Tensor:
    """The mean over the 3x3 neighbours that exist."""
    # The pooling's own padding has a wrong CUDA gradient on channels-last input.
    sums, counts = (
        F.avg_pool2d(F.pad(x, (1, 1, 1, 1)), 3, 1) for x in (maps, torch.ones_like(maps[:1, :1]))
    )
    return sums / counts
