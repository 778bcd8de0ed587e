"""Scores that tell labelled objects from those that only a teacher found.

A head predicts two qualities: for a labelled object, and for an object of either kind. Keeping
them apart lets the test config decide how much the second kind counts.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sampfx.structures.objects import Objects, Samples


def quality_factors(samples: Samples, objects: Sequence[Objects]) -> np.ndarray:
    """(N, 2): the two qualities of a perfect mask of each window's object."""
    labelled = ~samples.lookup(objects, "model_labelled")
    return np.stack([labelled, samples.lookup(objects, "worth")], 1).astype(np.float32)


def blend_scores(logits: Tensor, novelty: float) -> Tensor:
    """(N,) scores in which a model-labelled object is worth `novelty` of a labelled one."""
    labelled, either = logits.float().sigmoid().unbind(1)
    return torch.lerp(labelled, either, novelty)
