"""Scores that predict a mask's quality, and tell labelled objects from a teacher's.

A head may predict two qualities: for a labelled object, and for an object of either kind. Keeping
them apart lets the test config decide how much the second kind counts.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sampfx.models.transfers import upload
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


def quality_factors(samples: Samples, objects: Sequence[Objects]) -> np.ndarray:
    """(N, 2): the two qualities of a perfect mask of each window's object."""
    labelled = ~samples.lookup(objects, "model_labelled")
    return np.stack([labelled, samples.lookup(objects, "worth")], 1).astype(np.float32)


def blend_scores(logits: Tensor, novelty: float) -> Tensor:
    """(N,) scores in which a model-labelled object is worth `novelty` of a labelled one."""
    labelled, either = logits.float().sigmoid().unbind(1)
    return torch.lerp(labelled, either, novelty)
