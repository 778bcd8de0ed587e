"""The chance that a proposal is one more object like a few examples in its photograph.

A small perceptron judges the proposal's measured differences from the examples. It serves every
model on SAM's encoder, and `tools/fit_likeness.py` fits it.

Shapes: N proposals; E examples; F measures.
"""

import json
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.models.classifiers.mask_features import ELONGATION, FILL, LOG_SIZE, SCORE, MaskFeatures
from sampfx.resources import weights_folder

WEIGHTS = weights_folder() / "likeness.json"


@cache
def fitted() -> dict[str, Any]:
    """The perceptron's two `layers`, and the `threshold` of the best F1 score."""
    return json.loads(WEIGHTS.read_text())


class Likeness:
    """A classifier of one class, made from the examples and from the `others` in their views.

    Appearance is compared twice. What sets a mask apart from the others tells kinds apart best, but
    vanishes where the photograph holds one kind alone. Plain distance does not.
    """

    def __init__(self, examples: MaskFeatures, others: MaskFeatures) -> None:
        self.examples, others = examples, MaskFeatures.cat([others, examples])
        self.mean, self.factors = others.standardisation()
        count = len(examples.measures)
        # How far the examples are from each other says how far another one may be.
        spread = self._gaps(examples).abs().sum((0, 1)) / max(count * (count - 1), 1)
        self.context = F.pad(spread, (0, 1), value=1 / count)

    def __call__(self, found: MaskFeatures) -> tuple[Tensor, Tensor]:
        """(N,) scores from 0 to 1, and labels of 0."""
        measures = self.measures(found)
        first, second = ([*map(measures.new_tensor, layer)] for layer in fitted()["layers"])
        scores = F.linear(F.linear(measures, *first).tanh(), *second)[:, 0].sigmoid()
        return scores, torch.zeros_like(scores, dtype=torch.int64)

    def measures(self, found: MaskFeatures) -> Tensor:
        """(N, F): the gaps to the nearest example and to all, the score, and the context."""
        gaps, scores = self._gaps(found), found.measures[:, SCORE, None]
        context = self.context.expand(len(gaps), -1)
        return torch.cat([gaps.abs().amin(1), gaps.mean(1), scores.log(), context], 1)

    def _gaps(self, found: MaskFeatures) -> Tensor:
        """(N, E, 6) distances of appearance, and differences in size and shape."""
        pairs = zip(self._directions(found), self._directions(self.examples), strict=True)
        distances = torch.stack([(2 - 2 * a @ b.mT).clamp(min=0).sqrt() for a, b in pairs], 2)
        shapes = found.measures[:, None] - self.examples.measures
        return torch.cat(
            [distances, *(shapes[..., n, None] for n in (LOG_SIZE, ELONGATION, FILL))], 2
        )

    def _directions(self, features: MaskFeatures) -> list[Tensor]:
        """Unit vectors of the backbone's features: the finest, all, and all as set apart."""
        widths = list(features.widths[:-2])
        plain = features.appearance[:, : sum(widths)]
        apart = ((features.appearance - self.mean) * self.factors)[:, : sum(widths)]
        blocks = [F.normalize(block) for block in plain.split(widths, 1)]
        return [blocks[0], F.normalize(torch.cat(blocks, 1)), F.normalize(apart)]
