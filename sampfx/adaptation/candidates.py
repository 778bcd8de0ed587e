"""The proposals of a photograph, with their features and what the annotations say of them.

Shapes: N proposals.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sampfx.adaptation.examples import Examples
from sampfx.adaptation.fitting import Lessons
from sampfx.adaptation.model_file import Model
from sampfx.models.classifiers.mask_features import MaskFeatures
from sampfx.models.classifiers.semantic_classifier import SemanticClassifier
from sampfx.ops.boxes import box_iou

# A classifier learns from all proposals that come near an object, from so many of the best and two
# more for each object, and from every so manyth of the rest.
NEAR_IOU, BEST, THINNING = 0.4, 150, 6
# A proposal with this share on a crowd teaches nothing, unless it fits an object.
IGNORED_SHARE = 0.3
# A proposal that overlaps a better one more is a mere copy.
COPY_IOU = 0.9
# Of a photograph, however few objects the network expects in it.
PROPOSALS = 4000


class _Recorder(nn.Module):
    """A classifier that keeps the features, and labels each mask with its position among them."""

    def __init__(self, classifier: SemanticClassifier) -> None:
        super().__init__()
        self.describe, self.count = classifier.describe, 0
        self.features: list[MaskFeatures] = []
        self.scores: list[Tensor] = []

    def forward(self, features: MaskFeatures) -> tuple[Tensor, Tensor]:
        assert features.source is not None
        scores = features.source.masks.scores
        self.features.append(self.describe(features).cpu())
        self.scores.append(scores.cpu())
        self.count += len(scores)
        return scores, torch.arange(self.count - len(scores), self.count, device=scores.device)


def lessons_of(
    model: Model, classifier: SemanticClassifier, examples: Examples, n: int, fold: int
) -> Lessons:
    """From photograph n, with the model's own views of it and its own masks."""
    image, recorder = examples.images[n], _Recorder(classifier)
    with model.judging_by(recorder, COPY_IOU):
        found = replace(model.zoom, masks=PROPOSALS)(examples.pixels(n))
    # The zoom has lowered the scores of those that a view's edge cuts.
    found = found[found.scores == torch.cat(recorder.scores).numpy()[found.labels]]

    masks, truth, crowds = found.compact, image.masks(), image.crowds
    shared = masks.intersections(truth)
    if examples.has_masks:
        ious = shared / (masks.areas[:, None] + truth.areas - shared)
    else:
        ious = box_iou(masks.boxes[:, None], truth.boxes)
    # A last column for no object, which an image without any needs.
    ious = np.pad(ious * ~crowds, ((0, 0), (0, 1)))
    labels = np.append(examples.labels(image), -1)[ious.argmax(1)]
    covered, ignored = (shared[:, kind].sum(1) / masks.areas for kind in (~crowds, crowds))
    ranks = np.arange(len(masks))
    drawn = (ranks < BEST + 2 * len(truth)) | (ranks % THINNING == 0)
    index = np.flatnonzero((ious.max(1) > NEAR_IOU) | (drawn & (ignored < IGNORED_SHARE)))

    columns = np.stack([ious.max(1), labels, covered.clip(max=1), np.full(len(masks), fold)])
    features = MaskFeatures.cat(recorder.features)[found[index].labels]
    return Lessons(features, *torch.from_numpy(columns[:, index]).float())
