"""The masks that one encoded view gives to prompts.

SAM's own decoder draws them if the backbone is SAM's whole encoder. With any other, a box is a
window for the window head, and clicks choose among the view's proposals.

Shapes: N prompts in the view's pixels, each with A masks.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from sampfx.inference.outputs import Outputs, Refine, draw_masks
from sampfx.inference.prompts.prompts import UNUSED, Prompts, cut_to
from sampfx.inference.prompts.queries import BOTTOM_RIGHT, ON, TOP_LEFT, Query, box_queries
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.view import SMALL, Job
from sampfx.ops.boxes import box_iou, sides
from sampfx.structures.frame import Frame, Size
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks

# From a query to its (N, 4, 4h, 4w) logits and (N, 4) scores: one mask, and three granularities.
Decode = Callable[[Query], tuple[np.ndarray, np.ndarray]]

ALTERNATIVES = 3
# From this longer side of a box, in pixels of the input, SAM's decoder sees the whole image.
WHOLE_FROM = 40
# SAM's masks lie a little inside the outlines that people draw, so its logits are raised by this.
SAM_RAISE = 0.4
# A proposal that overlaps a better one more is no alternative to it.
DISTINCT_IOU = 0.7
# The factor for each click on a proposal's wrong side. Mending a good mask beats taking a bad one.
MISTAKE = 0.5


class Encoding(Protocol):
    """One input of the network, encoded by a backend.

    Attributes:
        frame: Its `photo` is the view.
        decode: SAM's decoder on its features, which have a `grid` of tokens; or None.
        refine: The model's superpixel refinement, if it has one.
    """

    frame: Frame
    test_cfg: Mapping[str, Any]

    @property
    def grid(self) -> Size: ...

    @property
    def decode(self) -> Decode | None: ...

    @property
    def refine(self) -> Refine | None: ...

    @property
    def proposals(self) -> Proposals:
        """All that the model's whole budget finds, before any suppression."""

    def start(self) -> Job:
        """What the model finds without a prompt."""

    def in_windows(self, boxes: np.ndarray) -> Outputs:
        """The window head's masks for (N, 4) boxes in the input's pixels."""


def answers(view: Encoding, prompts: Prompts, multimask: bool) -> tuple[CompactMasks, np.ndarray]:
    """(N * A) masks and their scores, prompt after prompt and best first. They may disobey."""
    if view.decode is None:
        return _from_proposals(view, prompts, ALTERNATIVES if multimask else 1)
    order, masks, scores = [], [], []
    for index, query, logits, ious in _decoded(view.decode, view, prompts):
        chosen = 1 + np.argsort(-ious[:, 1:]) if multimask else np.zeros((len(index), 1), int)
        rows = np.arange(len(index)).repeat(chosen.shape[1])
        grids = logits[rows, chosen.ravel()] + SAM_RAISE
        soft = SoftMasks.of(query.windows[rows], np.zeros_like(rows), grids)
        masks.append(draw_masks(soft, view.frame, view.frame.photo, view.test_cfg))
        scores.append(ious[rows, chosen.ravel()])
        order.append(index[rows])
    places = np.concatenate(order).argsort(kind="stable")
    return CompactMasks.cat(masks)[places], np.concatenate(scores)[places]


def window_answers(view: Encoding, boxes: np.ndarray) -> tuple[CompactMasks, np.ndarray]:
    """The window head's mask and score for each of (N, 4) boxes."""
    outputs = view.in_windows(boxes / view.frame.factors(view.frame.photo))
    soft = outputs.redrawn(outputs.coarse(), np.arange(len(boxes)))
    masks = draw_masks(soft, view.frame, view.frame.photo, view.test_cfg, view.refine)
    return masks, outputs.scores


def _decoded(
    decode: Decode, view: Encoding, prompts: Prompts
) -> Iterator[tuple[np.ndarray, Query, np.ndarray, np.ndarray]]:
    """For each group of like prompts: their positions, their query, and the decoder's answer."""
    factors = view.frame.factors(view.frame.photo)
    points, kinds = prompts.clicks / factors[:2], prompts.labels
    # A positive click leads, and the others follow in their order.
    leads = np.cumsum(kinds == ON, 1) == 1 if prompts.boxes is None else False
    order = np.argsort((kinds == UNUSED) * 1 - (leads & (kinds == ON)), 1, kind="stable")
    points = np.take_along_axis(points, order[..., None], 1)
    kinds, counts, first = np.take_along_axis(kinds, order, 1), (kinds != UNUSED).sum(1), 1
    if prompts.boxes is not None:
        boxes, plain, first = prompts.boxes / factors, np.flatnonzero(counts == 0), 2
        for index, query in box_queries(boxes[plain], view.grid, WHOLE_FROM):
            yield plain[index], query, *decode(query)
        points = np.concatenate([boxes.reshape(-1, 2, 2), points], 1)
        kinds = np.hstack([np.tile([TOP_LEFT, BOTTOM_RIGHT], (len(boxes), 1)), kinds])
    for count in np.unique(counts[counts > 0]):
        index, last = np.flatnonzero(counts == count), count + 2 * (prompts.boxes is not None)
        # Each click corrects the mask that the user saw before it.
        query = Query.of(points[index, :last], kinds[index, :last], view.grid, None)
        for end in range(first, last + 1):
            so_far = replace(query, points=query.points[:, :end], kinds=query.kinds[:, :end])
            logits, ious = decode(so_far)
            query = replace(query, earlier=logits[:, 0])
        yield index, query, logits, ious


def _from_proposals(
    view: Encoding, prompts: Prompts, count: int
) -> tuple[CompactMasks, np.ndarray]:
    """The proposals that best fit each prompt's box, or else lie around its first click."""
    boxes = prompts.boxes
    if boxes is None:  # for a click on which nothing was proposed
        margin = SMALL / 4 * view.frame.factors(view.frame.photo) * (-1, -1, 1, 1)
        boxes = cut_to(prompts.extents + margin, view.frame.photo)
    own, own_scores = window_answers(view, boxes)
    if count == 1 and (prompts.labels == UNUSED).all():
        return own, own_scores
    found, masks, scores = view.proposals, [], []
    for n in range(len(prompts)):
        if prompts.boxes is None:
            clicks, are_on = prompts.own_clicks(n)
            fits = np.append(0, found.scores * _centredness(found, clicks[are_on][0]))
        else:
            fits = np.append(1, box_iou(found.boxes, boxes[n]))
        near = np.flatnonzero(fits[1:])
        candidates = CompactMasks.cat([own[n : n + 1], found.compact[near]])
        fits = fits[np.append(0, near + 1)] * MISTAKE ** prompts.mistakes(n, candidates)
        best = candidates.nms(fits, DISTINCT_IOU, count)
        masks.append(candidates[best := np.resize(best, count)])
        scores.append(np.append(own_scores[n], found.scores[near])[best])
    return CompactMasks.cat(masks), np.concatenate(scores)


def _centredness(found: Proposals, pixel: np.ndarray) -> np.ndarray:
    """People click in the middle: 1 for a mask around this x and y, and 0 for one without it."""
    offsets = (pixel + 0.5 - found.boxes[:, :2]) / sides(found.boxes).clip(1) - 0.5
    return found.compact.crop((*pixel, *pixel + 1)).areas * np.exp(-4 * (offsets**2).sum(1))
