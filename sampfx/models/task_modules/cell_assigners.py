"""Which points of a SOAM learn which object. Shapes: P points on all levels; G objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mmdet.registry import TASK_UTILS
from numba import njit

from sampfx.ops.boxes import sides
from sampfx.structures.objects import Objects


@TASK_UTILS.register_module()
@dataclass
class FittingSizeAssigner:
    """The papers' targets for a SOAM: each level learns the objects whose size fits it.

    Args:
        fit: An object fits a level if its longer side lies in this range, in cells of that level.
    """

    fit: tuple[float, float] = (4.0, 8.0)

    def assign(
        self, objects: Objects, shape: Sequence[int], stride: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (H, W) points of a level that lie on an object of fitting size, and those on a crowd.

        A point stands for the square of one stride around it. An object too thin to fill half of
        any such square takes those that it fills most.
        """
        size, (height, width) = max(shape), shape
        grid = np.array([-0.5, -0.5, size - 0.5, size - 0.5]) * stride
        cells = sides(objects.boxes).max(1) / stride
        fitting = np.flatnonzero((cells >= self.fit[0]) & (cells <= self.fit[1]))
        shares = objects.masks.sample(fitting, np.tile(grid, (len(fitting), 1)), size)
        positive = (shares > shares.max((1, 2), keepdims=True) / 2).sum(0) > 0
        count = len(objects.crowds)
        crowded = objects.crowds.sample(range(count), np.tile(grid, (count, 1)), size).sum(0) > 0
        return positive[:height, :width], crowded[:height, :width]


@TASK_UTILS.register_module()
@dataclass
class AlignedCellAssigner:
    """Assigns each object to the cells that predict it best so far, as in TOOD (Feng et al. 2021).

    Args:
        topk: How many cells each object gets.
        fit: A level may learn an object whose longer side lies in this range, in cells of that
            level.
    """

    topk: int = 6
    fit: tuple[float, float] = (2.0, 12.0)

    def assign(self, cells: np.ndarray, gt_boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A cell must be within the box or within a cell of its centre. The higher IoU wins it.

        Args:
            cells: (P, 8): x, y and stride, the predicted xyxy box, and its score.

        Returns:
            (P,) the object of each cell or -1, and (P,) its target: the best IoU among that
            object's cells, scaled by the cell's own agreement.
        """
        low, high = self.fit
        longer = sides(gt_boxes).max(1).clip(low * cells[0, 2], (high - 2) * cells[-1, 2])
        columns = np.ascontiguousarray(cells.T, np.float32)
        return _align(columns, gt_boxes.astype(np.float32), longer / high, longer / low, self.topk)


@njit(cache=True, nogil=True)
def _align(
    cells: np.ndarray, boxes: np.ndarray, finest: np.ndarray, coarsest: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    xs, ys, strides = cells[0], cells[1], cells[2]
    gt_indices, targets = np.full(len(xs), -1), np.zeros(len(xs), np.float32)
    claims = np.zeros(len(xs))
    for g in range(len(boxes)):
        left, top, right, bottom = boxes[g, 0], boxes[g, 1], boxes[g, 2], boxes[g, 3]
        chosen, ious, agreements = np.full(count, -1), np.zeros(count), np.zeros(count)
        for p in range(len(xs)):
            if abs(2 * ys[p] - top - bottom) > max(bottom - top, 1.5 * strides[p]):
                continue
            near = abs(2 * xs[p] - left - right) <= max(right - left, 1.5 * strides[p])
            if not (near and finest[g] <= strides[p] <= coarsest[g]):
                continue
            shared = max(min(right, cells[5, p]) - max(left, cells[3, p]), 0)
            shared *= max(min(bottom, cells[6, p]) - max(top, cells[4, p]), 0)
            own = (cells[5, p] - cells[3, p]) * (cells[6, p] - cells[4, p])
            iou = shared / (own + (right - left) * (bottom - top) - shared + 1e-9)
            agreement, worst = iou**4 * cells[7, p] ** 0.5, agreements.argmin()
            if agreement > agreements[worst]:
                chosen[worst], ious[worst], agreements[worst] = p, iou, agreement
        for k in range(count):
            if chosen[k] >= 0 and ious[k] > claims[chosen[k]]:
                gt_indices[chosen[k]], claims[chosen[k]] = g, ious[k]
                targets[chosen[k]] = ious.max() * (agreements[k] / agreements.max()) ** 0.5
    return gt_indices, targets
