"""Which windows learn which object. Shapes: N windows; G objects."""

from dataclasses import dataclass

import numpy as np
from mmdet.registry import TASK_UTILS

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
    """The papers' positives (thesis 4.3.1): a window holds a whole, centred object that fits it.

    The nearest centre wins. A near miss is no positive, but is centred on an object, or holds the
    centre of one that fits.

    Attributes:
        fit: The range of the object's longer side, in cells of the window.
        centre_tolerance: In cells, on both axes.
    """

    fit: tuple[float, float] = (4.0, 8.0)
    centre_tolerance: float = 1.25

    def assign(self, windows: np.ndarray, objects: Objects) -> Assignment:
        gt_indices, misses = np.full(len(windows), -1), np.zeros(len(windows), bool)
        cells, middles = sides(windows) / WINDOW_CELLS, centres(windows)
        nearest = np.full(len(windows), np.inf)
        for g, box in enumerate(objects.boxes):
            (x, y), (width, height) = (
                (np.abs(centres(box) - middles) / cells).T,
                (sides(box) / cells).T,
            )
            distance, longer = np.maximum(x, y), np.maximum(width, height)
            centred = distance <= self.centre_tolerance
            fits = (longer >= self.fit[0]) & (longer <= self.fit[1])
            contained = np.maximum(2 * x + width, 2 * y + height) <= WINDOW_CELLS
            wins = centred & fits & contained & (x * x + y * y < nearest)
            gt_indices[wins], nearest[wins] = g, (x * x + y * y)[wins]
            misses |= centred | (fits & (distance <= WINDOW_CELLS / 2))
        return Assignment(gt_indices, np.full(len(windows), -1), misses & (gt_indices < 0))


@TASK_UTILS.register_module()
@dataclass
class IoUWindowAssigner:
    """A window learns the object whose own ideal window it overlaps most.

    Attributes:
        margin: An ideal window's sides over those of its object.
        min_iou: From which a window learns an object.
        tie: Of two objects whose IoUs differ by less, as a saucer with and without its cup, the
            window learns the labelled one or else the larger. The other is its alternative.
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
        precedence = np.append(objects.areas + 1e12 * ~objects.model_labelled, [-1, -1])
        swap = (best - ious[rows, second] < self.tie) & (precedence[second] > precedence[first])
        pair = np.where(swap, [second, first], [first, second])
        first, second = np.where(pair < len(objects), pair, -1)
        return Assignment(first, second, np.zeros(len(windows), bool))
