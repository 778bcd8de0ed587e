"""Find all objects that resemble some examples: likeness takes the place of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from mmengine.dataset import pseudo_collate

from sampfx.inference.candidates import Candidates
from sampfx.inference.objects.choice import without_shared_pixels
from sampfx.inference.prompts.photo import EncodedPhoto
from sampfx.inference.prompts.prompts import Prompts, cut_to
from sampfx.inference.proposals import Proposals
from sampfx.inference.ranking import Ranking
from sampfx.inference.suppression import Suppression
from sampfx.inference.views.view import SMALL, Job, closer_grid, scales_for
from sampfx.inference.views.zoom import Zoom, check_view_count
from sampfx.io.images import PathLike
from sampfx.models.classifiers.mask_features import MaskFeatures
from sampfx.models.device.precision import predicting
from sampfx.models.serving.likeness import Likeness, fitted
from sampfx.models.serving.prompting import EncodedView, promptable, whole_budget
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks

# Of the proposals that resemble examples, one that overlaps a better one more is not even drawn.
SAME_IOU = 0.5


def objects_like(
    photo: EncodedPhoto[EncodedView], boxes: np.ndarray, max_scale: float
) -> Proposals:
    """The objects in (N, 4) boxes, with a score of 1, and all like them. No pixel is shared.

    The whole photograph is searched at the least scale up to `max_scale` at which a usual example
    is half of `SMALL` long. That shows what it is, at a quarter of the cost.
    """
    usual, viewer = np.append([0, 0], np.median(sides(boxes), 0)), cast(Any, photo.viewer)
    (scale,) = scales_for(usual[None], photo.scale, max_scale, SMALL / 2).tolist()
    views = closer_grid(photo.size, scale, photo.input_side) if scale else []
    check_view_count(len(views), photo.size)
    examples, ordinary = [], []
    for index, view, shift in photo.by_view(boxes, np.full(len(boxes), scale)):
        examples.append(view.examples(cut_to(boxes[index] - shift, view.frame.photo)))
        ordinary.append(view.ordinary)
    with predicting(viewer.device):
        likeness = Likeness(MaskFeatures.cat(examples), MaskFeatures.cat(ordinary))
    zoom = Zoom(_Searcher(viewer, likeness), max_scale=0)
    if views:
        others = zoom.through(photo.rgb, views)
    else:
        whole = photo.whole.start(whole_budget(photo.whole.model), likeness)
        others = zoom(photo.rgb, partial(_resembling, whole))
    given = photo(Prompts.of_boxes(boxes)).compact
    kept, masks = without_shared_pixels(CompactMasks.cat([given, others.compact]))
    scores = np.concatenate([np.ones(len(boxes), np.float32), others.scores])
    return Proposals(masks.boxes, scores[kept], masks)


@dataclass
class _Searcher:
    """A `Viewer` whose scores are likeness to the examples."""

    viewer: PipelineViewer
    likeness: Likeness

    @property
    def batch_size(self) -> int:
        return self.viewer.batch_size

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> Any:
        return self.viewer.prepare(rgb, path, scale)

    def start(self, batch: Sequence[Any], share: float = 1.0) -> list[Job]:
        model = promptable(self.viewer.model)
        with predicting(self.viewer.device):
            inputs, samples = model.data_preprocessor(pseudo_collate(batch), False).values()
            jobs = model.start(
                inputs, samples, whole_budget(model).times(share), None, self.likeness
            )
        return [partial(_resembling, job) for job in jobs]


def _resembling(job: Job) -> Candidates:
    nms = Suppression("nms", SAME_IOU, min_score=fitted()["threshold"])
    return replace(job(), ranking=Ranking(nms))
