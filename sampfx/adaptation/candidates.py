"""The proposals of a view, with their features and what the annotations say of them.

Shapes: N proposals; G objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sampfx.adaptation.fitting import Lessons
from sampfx.adaptation.views import Input
from sampfx.models.classifiers.mask_features import MaskFeatures
from sampfx.models.serving.prompting import EncodedView
from sampfx.ops.boxes import box_iou
from sampfx.structures.masks import CompactMasks

# A classifier learns from the best proposals of a view, from all that come near an object, and
# from every so manyth of the rest.
BEST, NEAR_IOU, THINNING = 150, 0.4, 6
# A proposal with this share on a crowd or a cut object teaches nothing, unless it fits an object.
IGNORED_SHARE = 0.3


@dataclass(frozen=True)
class Judged:
    """Masks on the grid of the view's input, best first.

    Attributes:
        ious: (N, G).
        covered: (N,) the share of each that lies on objects.
    """

    input: Input
    masks: CompactMasks
    features: MaskFeatures
    ious: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, model: Any, given: Input, has_masks: bool) -> "Judged":
        """Without masks in the annotations, proposals are compared by their boxes."""
        sample = given.prepared["data_samples"].new()
        encoded = EncodedView(model, {**given.prepared, "data_samples": sample}, given.view.size)
        masks, features = encoded.described(given.view.share)
        shared = masks.intersections(given.objects)
        if has_masks:
            ious = shared / (masks.areas[:, None] + given.objects.areas - shared)
        else:
            ious = box_iou(masks.boxes[:, None], given.objects.boxes)
        covered = np.minimum(shared.sum(1) / masks.areas, 1)
        return cls(given, masks, features.cpu(), ious, covered)

    def teaching(self) -> np.ndarray:
        """The positions of those that a classifier learns from."""
        ranks, near = np.arange(len(self.masks)), self.ious.max(1, initial=0) > NEAR_IOU
        ignored = self.masks.intersections(self.input.ignored).sum(1) / self.masks.areas
        drawn = (ranks < BEST) | (ranks % THINNING == 0)
        return np.flatnonzero(near | (drawn & (ignored < IGNORED_SHARE)))


def lessons_of(found: Sequence[Judged], folds: np.ndarray) -> Lessons:
    """`folds` has that of each photograph."""
    features, columns = [], []
    for own in found:
        index = own.teaching()
        # A last column for no object, which an image without any needs.
        ious = np.pad(own.ious[index], ((0, 0), (0, 1)))
        labels = np.append(own.input.labels, -1)[ious.argmax(1)]
        fold = np.full(len(index), folds[own.input.photo])
        features.append(own.features[index])
        columns.append(np.stack([ious.max(1), labels, own.covered[index], fold]))
    return Lessons(MaskFeatures.cat(features), *torch.from_numpy(np.hstack(columns)).float())
