"""Which windows learn which object. Shapes: N windows; G objects."""

from dataclasses import dataclass

import numpy as np
from mmdet.registry import TASK_UTILS
from numba import njit

from sampfx.ops.boxes import box_iou, centres, enlarged, sides
from sampfx.structures.objects import Objects
from sampfx.structures.windows import WINDOW_CELLS


@dataclass(frozen=True)
class Assignment:
    """(N,) each: a window's object or -1; a second one in it or -1; whether it nearly has one."""

    gt_indices: np.ndarray
    alternatives: np.ndarray
    near_misses: np.ndarray


@TASK_UTILS.register_module()
@dataclass
class CentredWindowAssigner:
    """The papers' positive windows hold a whole, centred object of fitting size (thesis 4.3.1).

    If several objects qualify, the window learns the one nearest to its centre. A window that is
    not positive is a near miss if it is centred on an object, or contains the centre of one that
    fits.

    Args:
        fit: The range of the object's longer side, in cells. A window is 10 cells wide.
        centre_tolerance: How far the two centres may be apart along each axis, in cells.
    """

    fit: tuple[float, float] = (4.0, 8.0)
    centre_tolerance: float = 1.25

    def assign(self, windows: np.ndarray, objects: Objects) -> Assignment:
        own, boxes = (
            np.hstack([centres(b), sides(b)], dtype=float) for b in (windows, objects.boxes)
        )
        low, high, tolerance = map(float, (*self.fit, self.centre_tolerance))
        gt_indices, misses = _centred(own, boxes, low, high, tolerance)
        return Assignment(gt_indices, np.full(len(windows), -1), misses & (gt_indices < 0))


@njit(cache=True, nogil=True)
def _centred(
    windows: np.ndarray, boxes: np.ndarray, low: float, high: float, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Windows and boxes are given by their centres and sides."""
    gt_indices, misses = np.full(len(windows), -1), np.zeros(len(windows), np.bool_)
    for n in range(len(windows)):
        across, down, nearest = windows[n, 2] / WINDOW_CELLS, windows[n, 3] / WINDOW_CELLS, np.inf
        for g in range(len(boxes)):
            x = abs(boxes[g, 0] - windows[n, 0]) / across
            if x > max(WINDOW_CELLS / 2, tolerance):
                continue
            y = abs(boxes[g, 1] - windows[n, 1]) / down
            width, height = boxes[g, 2] / across, boxes[g, 3] / down
            centred, fits = max(x, y) <= tolerance, low <= max(width, height) <= high
            contained = max(2 * x + width, 2 * y + height) <= WINDOW_CELLS
            if centred and fits and contained and x * x + y * y < nearest:
                gt_indices[n], nearest = g, x * x + y * y
            misses[n] |= centred or (fits and max(x, y) <= WINDOW_CELLS / 2)
    return gt_indices, misses


@TASK_UTILS.register_module()
@dataclass
class IoUWindowAssigner:
    """Assigns each window to the object whose ideal window it overlaps most.

    Args:
        margin: An object's ideal window is this many times as wide and as high as its box.
        min_iou: A window needs a higher IoU with an ideal window to learn that object.
        tie: Two objects are tied if their IoUs differ by less than this, such as a saucer with and
            without its cup. The window then learns the one of an annotated class, or else the
            larger. The other is its alternative.
    """

    margin: float = 1.25
    min_iou: float = 0.45
    tie: float = 0.0

    def assign(self, windows: np.ndarray, objects: Objects) -> Assignment:
        ious = box_iou(windows[:, None], enlarged(objects.boxes, self.margin))
        # Two columns stand for no object, so that there always is a first and a second.
        ious = np.pad(ious * (ious > self.min_iou), ((0, 0), (0, 2)), constant_values=1e-6)
        rows, first = np.arange(len(windows)), ious.argmax(1)
        best, ious[rows, first] = ious[rows, first], 0
        second = ious.argmax(1)
        precedence = np.append(objects.areas + 1e12 * (objects.grades["named"] > 0), [-1, -1])
        swap = (best - ious[rows, second] < self.tie) & (precedence[second] > precedence[first])
        pair = np.where(swap, [second, first], [first, second])
        first, second = np.where(pair < len(objects), pair, -1)
        return Assignment(first, second, np.zeros(len(windows), bool))
