"""Test-time augmentation of models that predict masks, which mmdet refuses."""

import mmdet.models
import numpy as np
import torch
from mmcv.ops import batched_nms
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import bbox_flip
from mmengine.structures import InstanceData
from torch import Tensor

from sampfx.datasets.lazy_masks import LazyMasks, as_compact
from sampfx.errors import InputError


@MODELS.register_module(force=True)
class DetTTAModel(mmdet.models.DetTTAModel):
    """mmdet's test-time augmentation, extended to masks. Each box that is kept keeps its mask.

    For a model without masks it is unchanged. The class keeps mmdet's name, because a wrapped
    detector inherits `tta_model` from its mmdet config.

    Args:
        tta_cfg: mmdet's `nms` and `max_per_img`. With `by_masks=True`, hard NMS compares the masks
            instead of their boxes, at `nms.iou_threshold`.
        kwargs: `module`, the model, which mmdet's `test.py --tta` supplies.
    """

    def _merge_single_sample(self, data_samples: SampleList) -> DetDataSample:
        first = data_samples[0]
        if "pred_instances" not in first:
            raise InputError("test-time augmentation needs a model that predicts objects")
        if "masks" not in first.pred_instances:
            return super()._merge_single_sample(data_samples)
        views = [_unflipped(sample) for sample in data_samples if len(sample.pred_instances)]
        if not views:
            return first
        found = InstanceData.cat(views)
        kept, scores = self._suppress(found)
        count = self.tta_cfg["max_per_img"]
        merged = found[kept[:count]]
        merged.scores = scores[:count]
        first.pred_instances = merged
        return first

    def _suppress(self, found: InstanceData) -> tuple[Tensor, Tensor]:
        """The positions and scores of those that stay, best first. Classes never compete."""
        nms = self.tta_cfg["nms"]
        # Detectors without boxes, such as SOLO, fill `bboxes` with zeros.
        if found.bboxes.any() and not self.tta_cfg.get("by_masks"):
            boxes, kept = batched_nms(found.bboxes, found.scores, found.labels, nms)
            return kept, boxes[:, -1]
        masks, scores, labels = found.masks.compact, found.scores.numpy(), found.labels.numpy()
        classes = (np.flatnonzero(labels == label) for label in np.unique(labels))
        best = np.hstack([n[masks[n].nms(scores[n], nms["iou_threshold"])] for n in classes])
        kept = torch.from_numpy(best[np.argsort(-scores[best], kind="stable")])
        return kept, found.scores[kept]


def _unflipped(sample: DetDataSample) -> InstanceData:
    """One view's predictions as they lie in the photograph, on the host."""
    height, width = sample.ori_shape[:2]
    fields = dict(sample.pred_instances.items())
    # Some detectors leave a little padding on their masks.
    masks = as_compact(fields.pop("masks")).crop((0, 0, width, height))
    found = InstanceData(**fields).cpu()
    found.bboxes, found.scores = found.bboxes.float(), found.scores.float()
    if sample.get("flip"):
        masks = masks.flip(sample.flip_direction)
        if found.bboxes.any():
            found.bboxes = bbox_flip(found.bboxes, (height, width), sample.flip_direction)
    found.masks = LazyMasks(masks)
    return found
