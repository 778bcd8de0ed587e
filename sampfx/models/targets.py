"""The objects of an mmdet data sample, as the heads learn from them."""

from collections.abc import Sequence

import numpy as np
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData

from sampfx.datasets.lazy_masks import as_compact
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects


def objects_of(
    sample: DetDataSample, first_taught: int | None = None, worth: Sequence[float] = (1.0,)
) -> Objects:
    """Without masks, each object is its filled box.

    Args:
        first_taught: The first of the labels that a teacher gave.
        worth: Of an object with that label, and with each following one. The last serves all.
    """
    size, instances = sample.img_shape[:2], sample.gt_instances
    masks = _masks(instances, size)
    visible = np.flatnonzero(masks.areas)
    boxes = get_box_tensor(instances.bboxes).float().cpu().numpy()[visible]
    grades = np.full(len(visible), -1)
    if first_taught is not None:
        grades = instances.labels.cpu().numpy()[visible] - first_taught
    taught = grades >= 0
    values = np.where(taught, np.take(worth, grades, mode="clip"), 1.0)
    crowds = _masks(sample.get("ignored_instances", InstanceData()), size)
    return Objects(boxes, masks[visible], taught, values, crowds)


def _masks(instances: InstanceData, size: tuple[int, int]) -> CompactMasks:
    if not len(instances):
        return CompactMasks.empty(*size)
    if "masks" in instances:
        return as_compact(instances.masks)
    boxes = get_box_tensor(instances.bboxes).cpu().numpy()
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *size)
