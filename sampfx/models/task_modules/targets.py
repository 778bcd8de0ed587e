"""The objects of an mmdet data sample, as the heads learn from them."""

import numpy as np
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData

from sampfx.datasets.lazy_masks import as_compact, grades_of
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects


def objects_of(sample: DetDataSample) -> Objects:
    """Without masks, each object is its filled box. Its class makes no difference."""
    size, instances = sample.img_shape[:2], sample.gt_instances
    masks = _masks(instances, size)
    visible = np.flatnonzero(masks.areas)
    boxes = get_box_tensor(instances.bboxes).float().cpu().numpy()
    grades = grades_of(instances.get("masks", masks))
    crowds = _masks(sample.get("ignored_instances", InstanceData()), size)
    return Objects(boxes[visible], masks[visible], grades[visible], crowds)


def _masks(instances: InstanceData, size: tuple[int, int]) -> CompactMasks:
    if not len(instances):
        return CompactMasks.empty(*size)
    if "masks" in instances:
        return as_compact(instances.masks)
    boxes = get_box_tensor(instances.bboxes).cpu().numpy()
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *size)
