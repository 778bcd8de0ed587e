"""Join the masks of a photograph's views, so that they can be ranked as one set.

Shapes: N masks in the pixels of the photograph; V views. Boxes are xyxy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sampfx.inference.proposals import Proposals
from sampfx.inference.views.view import SMALL, View
from sampfx.ops.boxes import sides
from sampfx.ops.masks.mask_overlap import holding, overlapping_boxes
from sampfx.structures.frame import Size

# Of the score of a mask that its view cuts. It is kept in case nothing sees its object whole.
CUT_WEIGHT = 0.25
# The IoU, within the view, at which a whole mask and a cut one are the same object.
SAME_OBJECT = 0.5
# The IoU above which a mask that only the whole view holds is a mere copy of a better one.
COPY = 0.95


@dataclass(frozen=True)
class Seen:
    """What a view found, in the photograph's pixels, and the scale at which the network saw it."""

    view: View
    scale: float
    found: Proposals

    @classmethod
    def of(cls, view: View, scale: float, found: Proposals, size: Size) -> "Seen":
        """Move masks from the view's pixels into a photograph, and demote the cut ones."""
        if not (areas := found.compact.areas).all():
            found = found[areas > 0]
        # Some detectors' boxes leave their image.
        boxes = (found.boxes + view.shift).clip(view.shift, view.box[2:] * 2).astype(np.float32)
        masks, weights = found.compact, np.where(view.cuts(boxes, size), CUT_WEIGHT, 1)
        if view.size != size:
            masks = masks.crop(View.whole(size).box - view.shift)
        scores, wholes = (weights * found.scores).astype(found.scores.dtype), found.object_scores
        wholes = None if wholes is None else (weights * wholes).astype(np.float32)
        moved = replace(found, boxes=boxes, compact=masks, scores=scores, object_scores=wholes)
        return cls(view, scale, moved)


def merged(parts: Sequence[Seen]) -> Proposals:
    """The masks of all views, without those whose object another view has seen better.

    Those are the masks that were too small for their view and lie in a closer one, and the pieces
    of objects that were found whole.
    """
    found = Proposals.cat([part.found for part in parts])
    owners = np.repeat(np.arange(len(parts)), [len(part.found) for part in parts])
    windows, scales = np.array([p.view.box for p in parts]), np.array([p.scale for p in parts])
    cut = np.concatenate([p.view.cuts(p.found.boxes, found.size) for p in parts])
    dropped = np.zeros(len(found), bool)
    views, held = holding(windows, found.boxes)
    is_small = sides(found.boxes).max(1) * scales[owners] < SMALL
    dropped[held[is_small[held] & (scales[views] > scales[owners[held]])]] = True
    views, near = overlapping_boxes(windows, found.boxes)
    for n, index in enumerate(np.split(near, np.searchsorted(views, np.arange(1, len(parts))))):
        pieces = index[cut[index] & (owners[index] == n)]
        wholes = index[~cut[index] & (owners[index] != n) & ~dropped[index]]
        if len(pieces) and len(wholes):
            dropped[pieces] |= _are_pieces(found[pieces], found[wholes], windows[n])
    return found[~dropped]


def without_copies(
    found: Proposals, views: Sequence[View], iou_threshold: float, limit: int
) -> Proposals:
    """NMS within each label, for a model that has none of its own to rank all views' masks.

    What no part of the photograph holds was seen only once, so NMS could only trade it for a part
    of itself. It yields to copies alone.
    """
    windows = np.array([view.box for view in views if view.size != found.size or len(views) == 1])
    kept, long = np.zeros(len(found), bool), np.ones(len(found), bool)
    long[holding(windows.reshape(-1, 4), found.boxes)[1]] = False
    labels = np.zeros(len(found)) if found.labels is None else found.labels
    for label in np.unique(labels):
        alike = labels == label
        for members, threshold in ((alike, iou_threshold), (alike & long, COPY)):
            index = np.flatnonzero(members)
            kept[index[found.compact[index].nms(found.scores[index], threshold, limit)]] = True
    return found[kept].select(top=limit)


def _are_pieces(cut: Proposals, wholes: Proposals, window: np.ndarray) -> np.ndarray:
    """Whether each cut mask is what its view shows of a better, whole one."""
    same = cut.compact.crop(window).iou(wholes.compact.crop(window)) >= SAME_OBJECT
    if cut.labels is not None:
        same &= cut.labels[:, None] == wholes.labels
    return np.asarray((same & (cut.scores[:, None] <= wholes.scores)).any(1))
