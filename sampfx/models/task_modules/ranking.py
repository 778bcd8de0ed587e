"""Scores that predict a mask's quality.

A head predicts up to three qualities: as a mask of a named object, of any object or part, and of a
whole object. A config weighs the first two to rank the proposals. The third is the object score,
by which one mask for each object is chosen.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sampfx.models.device.transfers import upload
from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects, Samples


def mask_ious(
    logits: Tensor, shares: Tensor, samples: Samples, objects: Sequence[Objects]
) -> Tensor:
    """(N,) of (N, M, M) masks with their windows' objects, of which a window may cut off a part."""
    cells = samples.lookup(objects, "areas") * shares.shape[1] ** 2 / sides(samples.boxes).prod(1)
    hard = logits > 0
    shared = (shares * hard).sum((1, 2))
    return shared / (upload(cells, shares) + hard.sum((1, 2)) - shared).clamp(min=1e-6)


def recall_gains(ious: Tensor) -> Tensor:
    """About what a mask adds to the average recall, which counts IoUs from 0.5 to 0.95."""
    return ((ious - 0.4) / 0.55).clamp(0, 1)


def quality_factors(grades: np.ndarray) -> np.ndarray:
    """(N, 3): the qualities of a perfect mask of objects with (N,) grades."""
    return np.stack([grades["named"], grades["weight"], grades["whole"]], 1)


def blend_scores(logits: Tensor, novelty: float) -> Tensor:
    """(N,) scores in which any other object counts `novelty` of a named one."""
    qualities = logits.float().sigmoid()
    return torch.lerp(qualities[:, 0], qualities[:, 1], novelty)
