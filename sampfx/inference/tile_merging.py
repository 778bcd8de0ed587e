"""Join what a detector found in overlapping tiles.

Shapes: N detections in the coordinates of the photograph; boxes and windows are xyxy.
"""

from collections.abc import Iterable

import numpy as np

from sampfx.inference.detections import Detections
from sampfx.ops.boxes import box_iou

# A detection this near to a tile's edge, as a share of the tile's side, may go on beyond it.
EDGE_MARGIN = 0.005
# Of the score of such a detection, which is kept in case nothing sees its object whole.
CUT_WEIGHT = 0.25
# The IoU, within the tile, at which a whole detection and a cut one are the same object.
SAME_OBJECT = 0.5
# The IoU above which a detection that no tile holds is a mere copy of a better one.
COPY = 0.95
# Detections kept for the merge, for each one of the budget. This bounds the memory.
CANDIDATES = 8


def merge(
    tiles: Iterable[tuple[np.ndarray, Detections]],
    size: tuple[int, int],
    iou_threshold: float,
    limit: int,
) -> Detections:
    """Drop the pieces of objects that were found whole, then apply NMS within each label.

    Overlap is that of the masks, or of the boxes where there are none. What no tile holds was
    seen only once, so NMS could only trade it for a part of itself; it yields to copies alone.

    Args:
        tiles: One or more windows, each with its detections in its own coordinates.
        size: The photograph's height and width.

    Returns:
        At most `limit` detections, best first.
    """
    pool: list[Detections] = []
    windows, grid = np.zeros((0, 4), np.int64), []
    for window, own in tiles:
        grid.append(window)
        found = Detections.cat([*pool, _placed(own, window, size)])
        best = found.best(CANDIDATES * max(limit, 1000))
        pool, windows = [found[best]], np.vstack([windows, np.tile(window, (len(own), 1))])[best]
    found = pool[0][~_gives_way(pool[0], windows, _is_cut(pool[0].boxes, windows, size))]
    kept, long = np.zeros(len(found), bool), _fits_no_tile(found.boxes, np.array(grid), size)
    for label in np.unique(found.labels):
        alike = found.labels == label
        for members, threshold in ((alike, iou_threshold), (alike & long, COPY)):
            kept[np.flatnonzero(members)[_nms(found[members], threshold, limit)]] = True
    return found[np.flatnonzero(kept)[:limit]]


def _placed(found: Detections, window: np.ndarray, size: tuple[int, int]) -> Detections:
    """Move a tile's detections into the photograph, and demote the cut ones."""
    shift = np.tile(window[:2], 2)
    # Some detectors' boxes leave their image.
    boxes = (found.boxes + shift).clip(shift, np.tile(window[2:], 2)).astype(np.float32)
    masks = None if found.masks is None else found.masks.crop((0, 0, size[1], size[0]) - shift)
    weights = np.where(_is_cut(boxes, window, size), CUT_WEIGHT, 1).astype(found.scores.dtype)
    wholes = None if found.object_scores is None else weights * found.object_scores
    return Detections(boxes, weights * found.scores, found.labels, masks, wholes)


def _is_cut(boxes: np.ndarray, windows: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) bool: it touches an edge of its tile that is no edge of the photograph."""
    margins = np.tile(np.maximum(EDGE_MARGIN * (windows[..., 2:] - windows[..., :2]), 1), 2)
    near = (boxes - windows) * (1, 1, -1, -1) <= margins
    return (near & (windows != (0, 0, size[1], size[0]))).any(1)


def _fits_no_tile(boxes: np.ndarray, grid: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(N,) bool. The whole image counts as a tile only where it is the only one."""
    tiles = grid[(grid != (0, 0, size[1], size[0])).any(1)] if len(grid) > 1 else grid
    inside = (boxes[:, None] - tiles) * (1, 1, -1, -1) >= 0
    return ~inside.all(2).any(1)


def _gives_way(found: Detections, windows: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """(N,) bool: it is cut, and is what its tile shows of a better, whole detection."""
    dropped = np.zeros(len(found), bool)
    for window in np.unique(windows[cut], axis=0):
        own = (windows == window).all(1)
        clipped = found.boxes.clip(*np.tile(window.reshape(2, 2), 2))
        others = (clipped[:, 2:] > clipped[:, :2]).all(1) & ~own & ~cut
        pieces, wholes = found[own & cut], found[others]
        if pieces.masks is None or wholes.masks is None:
            ious = box_iou(clipped[own & cut, None], clipped[others])
        else:
            ious = pieces.masks.crop(window).iou(wholes.masks.crop(window))
        same = (ious >= SAME_OBJECT) & (pieces.labels[:, None] == wholes.labels)
        dropped[own & cut] = (same & (pieces.scores[:, None] <= wholes.scores)).any(1)
    return dropped


def _nms(found: Detections, iou_threshold: float, limit: int) -> np.ndarray:
    if found.masks is not None:
        return found.masks.nms(found.scores, iou_threshold, limit)
    kept: list[int] = []
    rest = found.best(len(found))
    while len(rest) and len(kept) < limit:
        kept.append(rest[0])
        rest = rest[1:][box_iou(found.boxes[rest[0]], found.boxes[rest[1:]]) <= iou_threshold]
    return np.array(kept, np.int64)
