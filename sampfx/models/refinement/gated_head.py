"""A refinement in which superpixels consult their neighbours, and may keep the coarse outline.

Shapes: N coarse masks with P candidate superpixels in all; S superpixels with E directed edges.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from sampfx.models.device.transfers import upload
from sampfx.models.layers.blocks import zeroed
from sampfx.models.layers.building import build_component
from sampfx.models.refinement.base import BaseRefinementHead, Evidence
from sampfx.ops.boxes import sides
from sampfx.ops.grids import at_pixels
from sampfx.ops.superpixels.sparse_product import sparse_product
from sampfx.ops.superpixels.superpixel_graph import link_candidates
from sampfx.ops.superpixels.superpixel_pooling import pool_superpixels
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import Candidates, Graph

CUES = 9
CHUNK = 8192  # candidates at a time on a CPU, so that their states stay in its cache


@MODELS.register_module()
class GatedRefinementHead(BaseRefinementHead):
    """A refinement that follows a superpixel's border only where that border can be trusted.

    Each superpixel near a coarse outline gets a gate and a bias for the logits of its pixels. A
    closed gate keeps or drops the superpixel as a whole, as the papers do. An open gate keeps the
    coarse outline, which is right where the superpixel straddles the true one. Before it is
    trained, the head changes nothing.

    Args:
        channels: The width of the head's layers.
        rounds: How often neighbouring superpixels of one mask exchange information.
        guide_channels: The number of learned mixtures of features and colour that tell the head
            whether a superpixel looks like the inside or the outside nearby, as in a guided filter.
        certain: A superpixel whose mask prior is this close to 0 or 1 is left as it is.
        gate_power: A value above 1 closes half-open gates further at test time.
        loss_grid: The loss samples this many pixels along each side of a window.
        loss_mask: The config of the loss. The default is `OutlineLoss`.
        kwargs: The arguments of `BaseRefinementHead`.
    """

    def __init__(
        self,
        channels: int = 32,
        rounds: int = 2,
        guide_channels: int = 0,
        certain: float = 0.01,
        gate_power: float = 1.0,
        loss_grid: int = 48,
        loss_mask: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.certain, self.gate_power = certain, gate_power
        self.loss_grid, fine_channels = loss_grid, self.fine_channels
        self.loss_mask = build_component(MODELS, loss_mask, type="OutlineLoss")
        self.from_features = nn.Linear(fine_channels, channels)
        self.guide = nn.Linear(fine_channels + 3, guide_channels) if guide_channels else None
        self.from_cues = nn.Linear(CUES + guide_channels, channels)
        kinds = rounds + 1 + bool(guide_channels)
        self.edges = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, kinds))
        self.rounds = nn.ModuleList(
            nn.Sequential(nn.Linear(2 * channels, channels), nn.ReLU()) for _ in range(rounds)
        )
        self.out = nn.Sequential(
            nn.Linear(channels, channels), nn.ReLU(), zeroed(nn.Linear(channels, 2))
        )

    def forward(self, evidence: Evidence, coarse: SoftMasks) -> tuple[Candidates, Tensor, Tensor]:
        """The candidates, their (P,) gates in (0, 1) and their (P,) biases."""
        stack, device = evidence.superpixels, evidence.features.device
        found = stack.candidates(coarse)
        candidates = found.keep(np.abs(found.priors[:, 0] - 0.5) < 0.5 - self.certain)
        features = evidence.features.float()
        pooled = torch.cat([pool_superpixels(features, part, evidence.cell) for part in stack.maps])
        cues = upload(_cues(evidence, coarse, candidates), pooled, rough=not self.training)
        parts = candidates.chunks(CHUNK) if device.type == "cpu" else [candidates]
        with torch.autocast(device.type, enabled=False):
            described = self.from_features(pooled)
            if self.guide is not None:
                looks = torch.cat([pooled, upload(10 * stack.colours - 5, pooled)], 1)
                described = torch.cat([described, self.guide(looks)], 1)
            shared = stack.graph, self._edge_weights(evidence, pooled), described
            own = cues.split([len(part.members) for part in parts])
            outputs = [self._consult(*shared, *pair) for pair in zip(parts, own, strict=True)]
        gates, biases = torch.cat(outputs).unbind(1)
        return candidates, (gates + 2).sigmoid(), 2 * biases

    def loss(
        self, evidence: Evidence, coarse: SoftMasks, truth: CompactMasks, gt_indices: np.ndarray
    ) -> dict[str, Tensor]:
        stack, rows = evidence.superpixels, np.arange(len(coarse))[:, None, None]
        candidates, gates, biases = self(evidence, coarse)
        xs, ys = _sample_pixels(coarse.windows, stack.size, self.loss_grid)
        pixels = ys[:, :, None], xs[:, None]
        table = np.full((len(coarse), len(stack)), len(gates))
        table[candidates.window_indices, candidates.members] = np.arange(len(gates))
        slots = upload(table[rows, stack.labels[(coarse.levels[rows], *pixels)]], gates)

        objects, index = np.unique(gt_indices, return_inverse=True)
        exact = truth[objects].to_dense()[(index[rows], *pixels)]
        given = at_pixels(coarse.grids, coarse.windows, xs, ys)
        logits, targets = upload(np.stack([given, exact]), gates)
        refined = F.pad(gates, (0, 1), value=1.0)[slots] * logits + F.pad(biases, (0, 1))[slots]
        return {"loss_superpixels": self.loss_mask(refined, targets, avg_factor=len(coarse) + 4)}

    def predict(self, evidence: Evidence, coarse: SoftMasks) -> CompactMasks:
        candidates, gates, biases = self(evidence, coarse)
        thresholds = -biases / (gates**self.gate_power).clamp(min=1e-6)
        return evidence.superpixels.paste(coarse, candidates, thresholds.detach().cpu().numpy())

    def _consult(
        self, graph: Graph, weights: Tensor, features: Tensor, candidates: Candidates, cues: Tensor
    ) -> Tensor:
        """(P, 2) outputs, from the edges' weights and the superpixels' (S, C) features."""
        links = link_candidates(candidates.offsets, candidates.members, graph.starts, graph.others)
        # The rows rise, so where each ends says all, in a fraction of the bytes.
        bounds = np.searchsorted(links[0], np.arange(len(candidates.members)), "right")
        columns, edges = upload(links[1:], cues)
        members, ends = upload(np.stack([candidates.members, bounds]), cues)
        steps = ends.new_zeros(len(edges) + 1).index_add_(0, ends, torch.ones_like(ends))
        rows = steps.cumsum(0)[:-1]

        def from_neighbours(values: Tensor, kind: int) -> Tensor:
            chosen = weights[:, kind].index_select(0, edges)
            return sparse_product(rows, columns, chosen, values, len(members))

        votes = from_neighbours(F.pad(cues[:, :1], (0, 1), value=1.0), 0)
        own, inputs = features.index_select(0, members), [cues, 2 * votes]
        width = self.from_features.out_features
        if self.guide is not None:
            inputs.append(_likeness(own[:, width:], cues[:, :1], partial(from_neighbours, kind=-1)))
        state = self.from_cues(torch.cat(inputs, 1)).add_(own[:, :width]).relu_()
        for kind, layer in enumerate(self.rounds, 1):
            state = state + layer(torch.cat([state, from_neighbours(state, kind)], 1))
        return self.out(state)

    def _edge_weights(self, evidence: Evidence, pooled: Tensor) -> Tensor:
        """(E, kinds) how much a superpixel listens to each neighbour; together at most 1."""
        stack = evidence.superpixels
        starts, others, lengths = stack.graph
        nodes = np.repeat(np.arange(len(stack)), np.diff(starts))
        colours = np.linalg.norm(stack.colours[nodes] - stack.colours[others], axis=1)
        shares = lengths / np.bincount(nodes, lengths, len(stack))[nodes]
        ratios = np.log(stack.areas[others] / stack.areas[nodes]) / 2
        known = np.stack([4 * colours, np.log(colours + 0.01) + 3, 4 * shares, ratios], 1)
        a, b = upload(np.stack([nodes, others]), pooled)
        plain = upload(known, pooled, rough=not self.training)
        units = F.normalize(pooled.detach(), dim=1)
        unlike = 1 - (units.index_select(0, a) * units.index_select(0, b)).sum(1, keepdim=True)
        cues = torch.cat([plain, (unlike + 0.01).log() + 2], 1)
        weights = F.softplus(self.edges(cues)) * plain[:, 2:3] / 4
        totals = weights.new_full((len(stack), weights.shape[1]), 0.1).index_add(0, a, weights)
        return weights / totals.index_select(0, a)


def _likeness(guides: Tensor, priors: Tensor, average: Callable[[Tensor], Tensor]) -> Tensor:
    """(P, G) in (-2, 2): each guide's local regression of the (P, 1) priors, over two hops."""
    terms = [torch.ones_like(priors), priors, guides, guides * priors, guides.square()]
    sums = average(average(torch.cat(terms, 1)))
    means = sums[:, 1:] / (sums[:, :1] + 1e-4)
    prior, (guide, product, square) = means[:, :1], means[:, 1:].chunk(3, 1)
    slope = (product - guide * prior) / ((square - guide.square()).clamp(min=0) + 0.05)
    return 2 * torch.tanh(slope * (guides - guide) / 2)


def _cues(evidence: Evidence, coarse: SoftMasks, candidates: Candidates) -> np.ndarray:
    """(P, 7) float32: what the coarse mask says of each candidate, and how their sizes compare."""
    stack, window_indices = evidence.superpixels, candidates.window_indices
    prior, doubt = candidates.priors.T
    areas = stack.areas[candidates.members].astype(np.float32)
    window_areas = sides(coarse.windows).prod(1).clip(min=1)
    colours = stack.colours[candidates.members]

    def distance_to_mean(weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(window_indices, weights, len(coarse))[:, None] + 1e-6
        sums = np.stack(
            [np.bincount(window_indices, weights * c, len(coarse)) for c in colours.T], 1
        )
        return np.linalg.norm(colours - (sums / totals).astype(np.float32)[window_indices], axis=1)

    cues = [
        4 * prior - 2,
        np.log(prior / (1 - prior)) / 2,
        4 * doubt - 1,
        np.log(areas) / 2 - 1.5,
        np.log(window_areas)[window_indices] / 2 - 4,
        2 * candidates.inside / areas - 2,
        8 * (distance_to_mean(areas * (1 - prior) ** 2) - distance_to_mean(areas * prior**2)),
    ]
    return np.stack(cues, 1, dtype=np.float32)


def _sample_pixels(windows: np.ndarray, size: tuple[int, int], side: int) -> np.ndarray:
    """(2, N, side): evenly spread pixel columns, and rows, of each window's part in the image."""
    low, high = np.split(windows.clip(0, np.tile(size[::-1], 2) - 1e-2).T[:, :, None], 2)
    return (low + (high - low) * (np.arange(side) + 0.5) / side).astype(np.int64)
