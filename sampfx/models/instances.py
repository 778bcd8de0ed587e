"""Between our `Detections` and mmdet's `pred_instances`."""

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

from sampfx.datasets.lazy_masks import LazyMasks, as_compact
from sampfx.inference.detections import Detections
from sampfx.structures.masks import CompactMasks


def as_instances(found: Detections) -> InstanceData:
    """On the CPU."""
    instances = InstanceData(
        bboxes=torch.from_numpy(found.boxes),
        scores=torch.from_numpy(found.scores),
        labels=torch.from_numpy(found.labels),
    )
    if found.masks is not None:
        instances.masks = LazyMasks(found.masks)
    if found.object_scores is not None:
        instances.object_scores = torch.from_numpy(found.object_scores)
    return instances


def as_detections(found: InstanceData, height: int, width: int) -> Detections:
    boxes, masks = _floats(get_box_tensor(found.bboxes)), None
    if "masks" in found:
        # Without detections, mmdet's mask heads leave the masks at another size.
        masks = as_compact(found.masks) if len(found) else CompactMasks.empty(height, width)
        boxes = boxes if boxes.any() else masks.boxes  # SOLO fills `bboxes` with zeros
    wholes = _floats(found.object_scores) if "object_scores" in found else None
    return Detections(boxes, _floats(found.scores), found.labels.cpu().numpy(), masks, wholes)


def _floats(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()
