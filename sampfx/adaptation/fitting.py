"""Fit a `ProposalClassifier`, and with it one for each fold of a cross-validation.

The folds are further columns of the same logistic regressions, so they cost little.

Shapes: N masks; F folds, of which the last leaves nothing out; E terms; O outputs.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.models.classifiers.mask_features import SCORE_LOGIT, MaskFeatures
from sampfx.models.classifiers.proposal_classifier import ProposalClassifier, kernel

COMPONENTS = 320
# The spread of the projected appearance. The less it is, the further an example's likeness reaches.
SPREAD = 0.65
WANTED_CENTRES, UNWANTED_CENTRES = 128, 192
# The IoUs between which a mask goes from wrong to right. Up to a high one, so that a clump that
# passes for its largest member ranks below that member's own mask.
FITTING_IOUS = 0.5, 1.0
# Likewise for the share of a mask that lies on objects.
COVERED_SHARES = 0.3, 0.7
# Penalties on the squared weights. The first two regressions start from the proposal's own score,
# with these weights on its logit. That says most about the fit, so this one may move least.
PENALTIES = {"covered": 0.0063, "fits": 0.16, "classes": 0.003}
SCORE_WEIGHTS = 1.0, 1.3
# The spread of each measure and the size of the constant term, beside the kernel's terms.
MEASURE_SCALE, CONSTANT = 0.1, 3.0
ITERATIONS = 25


@dataclass(frozen=True)
class Lessons:
    """Masks with what is true of each, as (N,) tensors.

    Attributes:
        ious: With the object that it fits best.
        labels: Of that object; -1 if it has none.
        covered: The share of it that lies on objects.
        folds: Of its photograph, from 0.
    """

    features: MaskFeatures
    ious: Tensor
    labels: Tensor
    covered: Tensor
    folds: Tensor

    @classmethod
    def cat(cls, parts: Sequence["Lessons"]) -> "Lessons":
        columns = zip(*((p.ious, p.labels, p.covered, p.folds) for p in parts), strict=True)
        return cls(MaskFeatures.cat([part.features for part in parts]), *map(torch.cat, columns))


def fit_classifiers(
    lessons: Lessons, folds: int, num_classes: int, num_objects: int
) -> list[ProposalClassifier]:
    """One that has not learnt from each fold, and then one that has learnt from all."""
    features, fits = lessons.features, _ramp(lessons.ious, *FITTING_IOUS)
    covered = _ramp(lessons.covered, *COVERED_SHARES).maximum(fits)
    head = _with_centres(features, fits, num_classes)
    likeness = kernel(head.project(features), head.centres)
    inputs = torch.cat([likeness, features.measures], 1)
    shift, change = inputs.mean(0), _change_of_terms(head.centres, features.measures)
    terms = F.pad((inputs - shift) @ change, (0, 1), value=CONSTANT)

    seen = (lessons.folds[:, None] != torch.arange(folds + 1)).float()
    starts = [weight * features.measures[:, SCORE_LOGIT] for weight in SCORE_WEIGHTS]
    fitting = fits / covered.clamp(1e-6)
    classes = (lessons.labels[:, None] == torch.arange(num_classes)).float()
    on_objects = seen * covered[:, None]
    of_a_class = seen * (fits * (lessons.labels >= 0))[:, None]
    # The objects of a photograph are alike, so many teach far less than their number says. Under a
    # fixed penalty they would outweigh the network's score, and background could pass for objects.
    caution = num_objects**0.5
    parts = [
        _regress(terms, covered[:, None], seen, caution * PENALTIES["covered"], starts[0]),
        _regress(terms, fitting[:, None], on_objects, caution * PENALTIES["fits"], starts[1]),
        _regress(terms, classes, of_a_class, PENALTIES["classes"]),
    ]
    heads = []
    for found in torch.cat(parts, 2).unbind(1):
        own = copy.deepcopy(head)
        own.weight = change @ found[:-1]
        own.bias = CONSTANT * found[-1] - shift @ own.weight
        own.weight[len(own.centres) + SCORE_LOGIT, :2] += torch.tensor(SCORE_WEIGHTS)
        heads.append(own)
    return heads


def _with_centres(features: MaskFeatures, fits: Tensor, num_classes: int) -> ProposalClassifier:
    """A classifier without weights. Its centres are right masks, and wrong ones that score high."""
    mean, factors = features.standardisation()
    factors = SPREAD * factors
    points = (features.appearance - mean) * factors
    axes = torch.svd_lowrank(points, min(COMPONENTS, *points.shape), niter=1)[2]
    tempting = (1 - fits) * features.measures[:, SCORE_LOGIT].sigmoid().square()
    draws = (fits.square(), WANTED_CENTRES), (tempting, UNWANTED_CENTRES)
    chosen = torch.cat([(odds + 1e-9).multinomial(min(n, len(odds))) for odds, n in draws])
    head = ProposalClassifier(axes.shape[0], axes.shape[1], len(chosen), num_classes)
    head.mean, head.projection, head.centres = mean, factors[:, None] * axes, points[chosen] @ axes
    return head


def _change_of_terms(centres: Tensor, measures: Tensor) -> Tensor:
    """Nystrom's: in its terms, a plain penalty on the weights is that of a kernel machine."""
    values, vectors = torch.linalg.eigh(kernel(centres, centres).double())
    whitening = (vectors * (values.clamp(min=0) + 1e-3).rsqrt()).float()
    scales = MEASURE_SCALE / (measures.std(0, correction=0) + 1e-2)
    return torch.block_diag(whitening, scales.diag())


def _regress(
    terms: Tensor, targets: Tensor, weights: Tensor, penalty: float, start: Tensor | None = None
) -> Tensor:
    """(E, F, O) logistic weights for (N, O) targets from 0 to 1, under (N, F) weights.

    Args:
        start: (N,) logits to which the regression adds.
    """
    used = weights[:, -1] > 0
    offsets = 0.0 if start is None else start[used, None, None]
    terms, weights = terms[used], weights[used, :, None]
    targets = targets[used, None].expand(-1, weights.shape[1], -1)
    # In these axes the loss is nearly round, so that a few steps reach its least.
    curvatures, axes = torch.linalg.eigh(0.04 * (terms * weights[:, -1]).mT @ terms)
    scales = (curvatures.clamp(min=0) + penalty).rsqrt()
    terms, penalties = terms @ (axes * scales), penalty * scales.square()[:, None, None]
    found = torch.zeros(len(axes), *targets.shape[1:], requires_grad=True)
    search = torch.optim.LBFGS([found], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        logits = torch.tensordot(terms, found, 1) + offsets
        total = F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
        total = total + (penalties * found.square()).sum() / 2
        total.backward()
        return total

    search.step(loss)
    return torch.tensordot(axes * scales, found.detach(), 1)


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
