"""The chance that a proposal is one more object like a few examples in its image.

Shapes: N proposals, best first; E examples.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from sampfx.models.mask_features import ELONGATION, LOG_SIZE, MaskFeatures

# A logistic regression over what `likeness` measures. docs/own-data.md says what it was fitted on.
WEIGHTS = {
    "score": 1.93,
    "crowding": -2.61,
    "distance": -4.82,
    "own_distance": -3.43,
    "contrast": 3.14,
    "own_contrast": -3.42,
    "size": -1.96,
    "elongation": -5.0,
}
BIAS, THRESHOLD = 4.32, 0.4
# Between examples, for when there is only one.
USUAL_DISTANCE, USUAL_CONTRAST = 0.57, 0.35
# The proposals that give an image's highest scores, and its ordinary ones.
BEST, ORDINARY = 5, 100
# Lower scores all mean the same, and their logarithms would leave the range that was fitted.
FLOOR = 0.1


def likeness(found: MaskFeatures, scores: Tensor, examples: MaskFeatures) -> Tensor:
    """(N,) from 0 to 1, for proposals with (N,) scores, of which there is at least one.

    Appearance is compared twice. What sets a mask apart from the image's other proposals tells
    kinds apart best, but vanishes where the image holds one kind alone. Plain distance does not.
    """
    mean, factors = found.standardisation()
    apart = [F.normalize((item.appearance - mean) * factors) for item in (found, examples)]
    plain = [_directions(item) for item in (found, examples)]
    gaps = found.measures[:, None] - examples.measures
    logs = scores.clamp(min=FLOOR).log()
    measured = {
        "score": logs - logs[:BEST].mean(),
        "crowding": logs[:ORDINARY].mean() - logs[:BEST].mean(),
        "distance": torch.cdist(plain[0], plain[1]).amin(1),
        "own_distance": _between(torch.cdist(plain[1], plain[1]), USUAL_DISTANCE),
        "contrast": (apart[0] @ apart[1].mT).amax(1),
        "own_contrast": _between(apart[1] @ apart[1].mT, USUAL_CONTRAST),
        "size": gaps[..., LOG_SIZE].mean(1).abs(),
        "elongation": gaps[..., ELONGATION].abs().amin(1),
    }
    return torch.as_tensor(BIAS + sum(WEIGHTS[name] * measured[name] for name in WEIGHTS)).sigmoid()


def _directions(features: MaskFeatures) -> Tensor:
    """Unit vectors, of the backbone's features within the masks."""
    blocks = features.appearance.split(list(features.widths), 1)[:-2]
    return F.normalize(torch.cat([F.normalize(block) for block in blocks], 1))


def _between(pairs: Tensor, usual: float) -> Tensor | float:
    """The mean of (E, E) values, without those of an example with itself."""
    count = len(pairs)
    return (pairs.sum() - pairs.trace()) / (count * (count - 1)) if count > 1 else usual
