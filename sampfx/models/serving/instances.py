"""Between our `Proposals` and mmdet's `pred_instances`."""

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor

from sampfx.datasets.lazy_masks import LazyMasks, as_compact
from sampfx.inference.proposals import Proposals
from sampfx.structures.masks import CompactMasks


def as_instances(found: Proposals) -> InstanceData:
    """On the CPU."""
    labels = np.zeros(len(found), np.int64) if found.labels is None else found.labels
    instances = InstanceData(
        bboxes=torch.from_numpy(found.boxes),
        scores=torch.from_numpy(found.scores),
        labels=torch.from_numpy(labels),
        masks=LazyMasks(found.compact),
    )
    if found.object_scores is not None:
        instances.object_scores = torch.from_numpy(found.object_scores)
    return instances


def as_proposals(found: InstanceData, height: int, width: int) -> Proposals:
    """A detector without masks gets its filled boxes."""
    boxes = _floats(get_box_tensor(found.bboxes))
    # Without detections, mmdet's mask heads leave the masks at another size.
    if "masks" in found and len(found):
        masks = as_compact(found.masks)
        boxes = boxes if boxes.any() else masks.boxes  # SOLO fills `bboxes` with zeros
    else:
        outer = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])])
        masks = CompactMasks.paste(np.ones((len(boxes), 1, 1)), outer, height, width)
    wholes = _floats(found.object_scores) if "object_scores" in found else None
    labels = found.labels.cpu().numpy()
    return Proposals(boxes, _floats(found.scores), masks, labels, object_scores=wholes)


def _floats(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()
