"""The papers' superpixel refinement and its post-processing (thesis 5.2.2, 5.2.3 and 5.3.2).

Shapes: N coarse masks with P candidate superpixels in all.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from sampfx.models.device.transfers import upload
from sampfx.models.layers.building import SIGMOID_LOSS, build_component
from sampfx.models.refinement.base import BaseRefinementHead, Evidence
from sampfx.ops.superpixels.cover import best_covers
from sampfx.ops.superpixels.superpixel_pooling import pool_superpixels
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import Candidates, SuperpixelStack

CHUNK = 8192


@MODELS.register_module()
class SuperpixelRefinementHead(BaseRefinementHead):
    """The papers' refinement, which keeps or drops each superpixel in a mask's window.

    A classifier scores the superpixel by its pooled features and by its mask prior, which is the
    mean of the coarse mask in it.

    Args:
        channels: The features are projected to this width. Each superpixel map has its own
            projection.
        hidden: The widths of the classifier's layers, which all maps share.
        bilateral: (low, high, sigma), or None. A bilateral filter smooths each score between low
            and high with those of neighbouring superpixels of similar colour. Sigma is its colour
            tolerance.
        threshold: A superpixel with a higher score joins the mask.
        opening: The kernel of the morphological opening that follows: "cross", "square" or None.
        closing: The same for the closing.
        loss_cls: The config of the classifier's loss.
        kwargs: The arguments of `BaseRefinementHead`.
    """

    def __init__(
        self,
        channels: int = 256,
        hidden: Sequence[int] = (256, 256, 256),
        bilateral: tuple[float, float, float] | None = (0.25, 0.4, 0.08),
        threshold: float = 0.3,
        opening: str | None = "cross",
        closing: str | None = "cross",
        loss_cls: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bilateral, self.threshold = bilateral, threshold
        self.opening, self.closing = opening, closing
        self.loss_cls = build_component(MODELS, loss_cls, **SIGMOID_LOSS)
        maps, fine_channels = self.maps, self.fine_channels
        # One tensor for all maps has a gradient even when a map has no window.
        self.extractors = nn.Parameter(
            torch.randn(maps, channels, fine_channels) / fine_channels**0.5
        )
        self.extractor_biases = nn.Parameter(torch.zeros(maps, channels))
        # The first layer in two parts: that of the features is shared by all masks.
        self.from_features = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, hidden[0]))
        self.from_prior = nn.Parameter(torch.randn(hidden[0]))
        layers = [nn.Sequential(nn.ReLU(), nn.Linear(*pair)) for pair in pairwise([*hidden, 1])]
        self.classifier = nn.Sequential(*layers)

    def forward(self, evidence: Evidence, coarse: SoftMasks) -> tuple[Candidates, Tensor]:
        """The candidates and their (P,) logits. No gradient flows into the coarse masks."""
        stack, device = evidence.superpixels, evidence.features.device
        candidates = stack.candidates(coarse)
        used = set(coarse.levels.tolist()) or {0}
        pooled = [
            self._pool(evidence, level)
            if level in used
            else torch.zeros(count, self.extractors.shape[1], device=device)
            for level, count in enumerate(stack.counts)
        ]
        shared = self.from_features(torch.cat(pooled))
        members = upload(candidates.members, shared)
        priors = upload(candidates.priors[:, :1], shared)
        logits = [
            self.classifier(self._fuse(shared.index_select(0, ids), prior))
            for ids, prior in zip(members.split(CHUNK), priors.split(CHUNK), strict=True)
        ]
        return candidates, torch.cat(logits)[:, 0].float()

    def loss(
        self, evidence: Evidence, coarse: SoftMasks, truth: CompactMasks, gt_indices: np.ndarray
    ) -> dict[str, Tensor]:
        """Coarse mask n should become `truth[gt_indices[n]]`, as nearly as superpixels allow."""
        stack = evidence.superpixels
        candidates, logits = self(evidence, coarse)
        inside = stack.overlaps(candidates, coarse.levels, truth, gt_indices)
        areas = stack.areas[candidates.members]
        targets = best_covers(inside, areas, candidates.offsets, truth.areas[gt_indices])
        loss = self.loss_cls(logits, upload(targets, logits), avg_factor=max(len(targets), 1))
        return {"loss_superpixels": loss}

    def predict(self, evidence: Evidence, coarse: SoftMasks) -> CompactMasks:
        candidates, logits = self(evidence, coarse)
        scores, levels = logits.sigmoid().cpu().numpy(), coarse.levels
        masks = self._masks(evidence.superpixels, candidates, scores, levels)
        masks = masks.opened(self.opening) if self.opening else masks
        return masks.closed(self.closing) if self.closing else masks

    def _fuse(self, features: Tensor, priors: Tensor) -> Tensor:
        """The first layer on the concatenation, from its (P, C) part and the (P, 1) priors."""
        return features + (4 * priors - 2) * self.from_prior

    def _masks(
        self, stack: SuperpixelStack, candidates: Candidates, scores: np.ndarray, levels: np.ndarray
    ) -> CompactMasks:
        """The bilateral step and the threshold."""
        if self.bilateral is not None:
            scores = stack.bilateral(candidates, scores, *self.bilateral)
        return stack.join(candidates.keep(scores > self.threshold), levels)

    def _pool(self, evidence: Evidence, level: int) -> Tensor:
        features = F.linear(evidence.features, self.extractors[level], self.extractor_biases[level])
        return pool_superpixels(features.relu_(), evidence.superpixels.maps[level], evidence.cell)
