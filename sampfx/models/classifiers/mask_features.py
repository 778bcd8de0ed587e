"""What masks look like: features pooled in each, and its score, size and shape.

Shapes: N masks of M x M cells, M a multiple of 10; D channels of appearance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.ops.boxes import sides
from sampfx.ops.window_sampling import WindowSampler, constant
from sampfx.structures.windows import Pyramid, WindowMasks, in_chunks

CHUNK = 128
# Samples along a window's side: in a backbone's first two maps, and in all coarser ones.
FINE_SAMPLES, COARSE_SAMPLES = 10, 5
# The backbone's map that also describes the surroundings. It usually has a stride of 16.
CONTEXT_STAGE = 2
# The columns of the measures.
SCORE_LOGIT, LOG_SIZE, ELONGATION, FILL = range(4)
MEASURES, SCORE = 8, -1


@dataclass(frozen=True)
class Source:
    """Masks in (B, 3, H, W) images, and the type in which the backbone has computed."""

    images: Tensor
    masks: WindowMasks
    dtype: torch.dtype


@dataclass(frozen=True)
class MaskFeatures:
    """(N, D) appearance, in blocks of `widths` channels, and (N, 8) measures.

    Attributes:
        source: What they describe, for a classifier with an encoder of its own. Only features
            that come straight from `pool_features` have it.
    """

    appearance: Tensor
    measures: Tensor
    widths: Sequence[int]
    source: Source | None = None

    def __getitem__(self, index: Any) -> "MaskFeatures":
        return MaskFeatures(self.appearance[index], self.measures[index], self.widths)

    def cpu(self) -> "MaskFeatures":
        return MaskFeatures(self.appearance.cpu(), self.measures.cpu(), self.widths)

    @classmethod
    def cat(cls, parts: Sequence["MaskFeatures"]) -> "MaskFeatures":
        appearance = torch.cat([part.appearance for part in parts])
        return cls(appearance, torch.cat([part.measures for part in parts]), parts[0].widths)

    def standardisation(self) -> tuple[Tensor, Tensor]:
        """(D,) means, and the factors after which every block has one share of a variance of 1."""
        shares = torch.cat([torch.full((n,), n * len(self.widths)) for n in self.widths])
        spreads = self.appearance.std(0, correction=0) + 1e-3
        return self.appearance.mean(0), shares.to(spreads).rsqrt() / spreads


def pool_features(
    images: Tensor, stages: Sequence[Tensor], pyramid: Pyramid, masks: WindowMasks
) -> MaskFeatures:
    """Describe masks by the backbone's `stages` and the pyramid of (B, 3, H, W) images.

    The blocks are each stage and the pyramid within the mask, and then one stage in the rest of
    the window. All is read by place, so any part may have made the masks.
    """
    readers = [partial(_read_stage, *_stage_sampler(images, stage)) for stage in stages]
    context = min(CONTEXT_STAGE, len(stages) - 1)

    def pool(part: WindowMasks) -> list[Tensor]:
        soft, blocks = part.logits.sigmoid(), []
        for n, read in enumerate(readers):
            size = FINE_SAMPLES if n < 2 else COARSE_SAMPLES
            samples = read(part, size)
            blocks.append(_mean(samples, soft, size))
            if n == context:
                beside = _mean(samples, 1 - soft, size)
        blocks.append(_mean(pyramid.read(part, COARSE_SAMPLES), soft, COARSE_SAMPLES))
        return [*blocks, beside, _measures(part, soft)]

    *blocks, measures = in_chunks(pool, CHUNK, masks)
    widths, source = [block.shape[1] for block in blocks], Source(images, masks, stages[0].dtype)
    return MaskFeatures(torch.cat(blocks, 1), measures, widths, source)


def pool_map(images: Tensor, coarse: Tensor, masks: WindowMasks) -> Tensor:
    """(N, C) the mean in each mask of one more coarse (B, C, h, w) map of the images."""
    read = partial(_read_stage, *_stage_sampler(images, coarse))

    def pool(part: WindowMasks) -> list[Tensor]:
        # With fewer samples, a large patch of background could be read where small objects lie.
        return [_mean(read(part, FINE_SAMPLES), part.logits.sigmoid(), FINE_SAMPLES)]

    return in_chunks(pool, CHUNK, masks)[0]


def _stage_sampler(images: Tensor, stage: Tensor) -> tuple[WindowSampler, Tensor]:
    """A sampler of cells, and the (4,) factors from pixels to them: a stage names no stride."""
    factors = constant(stage.shape[:1:-1], images) / constant(images.shape[:1:-1], images)
    return WindowSampler([stage], [1]), factors.repeat(2)


def _read_stage(sampler: WindowSampler, factors: Tensor, masks: WindowMasks, size: int) -> Tensor:
    return sampler(masks.boxes * factors, masks.images, torch.zeros_like(masks.levels), size)


def _mean(samples: Tensor, weights: Tensor, size: int) -> Tensor:
    """(N, C) of (N, size, size, C) samples under (N, M, M) weights."""
    weights = F.avg_pool2d(weights[:, None], int(weights.shape[2]) // size).flatten(2)
    return (weights @ samples.flatten(1, 2))[:, 0] / (weights.sum(2) + 1e-3)


def _measures(masks: WindowMasks, soft: Tensor) -> Tensor:
    size, extents = int(soft.shape[2]), sides(masks.boxes).clamp(min=1)
    hard = (masks.logits > 0).float()
    columns, rows = hard.sum(1), hard.sum(2)
    cells = columns.sum(1).clamp(min=1)
    # The ellipse of the same second moments, in pixels.
    steps = (torch.arange(size, device=soft.device) + 0.5) / size
    xs, ys = (
        (steps - (counts * steps).sum(1, keepdim=True) / cells[:, None]) * extents[:, i, None]
        for i, counts in enumerate((columns, rows))
    )
    xx, yy = ((n * v * v).sum(1) / cells + 0.1 for n, v in ((columns, xs), (rows, ys)))
    xy = (ys[:, None] @ hard @ xs[:, :, None]).flatten() / cells
    spread = (xx * yy - xy * xy).clamp(min=0.01).sqrt()
    areas, scores = cells * extents[:, 0] * extents[:, 1] / size**2, masks.scores.clamp(0.01, 0.99)
    on_edge = columns[:, 0] + columns[:, -1] + rows[:, 0] + rows[:, -1]
    measures = [
        (scores / (1 - scores)).log(),
        areas.log() / 2,
        ((xx + yy) / (2 * spread)).log(),
        (areas / (4 * math.pi * spread)).clamp(max=1),  # how well it fills that ellipse
        (soft * hard).sum((1, 2)) / (torch.maximum(soft, hard).sum((1, 2)) + 1),  # its certainty
        cells / size**2,
        on_edge / size,  # the window may have cut it
        scores,
    ]
    return torch.stack(measures, 1)
