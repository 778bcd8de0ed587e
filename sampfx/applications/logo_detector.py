"""Proposals and the logo classifier as one detector (thesis 9.1.3)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

from sampfx.applications.logo_classifier import crop_boxes, sample_boxes
from sampfx.errors import InputError
from sampfx.models.wrappers.base import DetectorWrapper
from sampfx.models.wrappers.trained_model import read_tensors
from sampfx.models.wrappers.whole_weights import WholeWeights, load_whole


@MODELS.register_module()
class LogoDetector(WholeWeights, DetectorWrapper):
    """Names the logos in the best boxes of a trained detector.

    Training changes only the classifier. The checkpoints hold both the detector and the classifier.

    Args:
        proposer: The `type` of any mmdet detector. If it predicts classes, they are replaced.
        classifier: The config of a `LogoClassifier` or a `TimmLogoClassifier`.
        proposer_checkpoint: The detector's weights, which are read when training starts.
        proposals: How many of the detector's best boxes are classified.
        iou_threshold: The threshold of the box NMS that comes before that choice.
        samples: How many crops of logos, and how many of background, training takes from an image.
        max_rotation: Training rotates those crops by up to this many degrees.
        fields: The rest of the detector's config.
    """

    PREFIX = "proposer."

    def __init__(
        self,
        proposer: str | dict,
        classifier: dict,
        proposer_checkpoint: str | None = None,
        proposals: int = 10,
        iou_threshold: float = 0.5,
        samples: Sequence[int] = (4, 2),
        max_rotation: float = 15.0,
        **fields: Any,
    ) -> None:
        super().__init__(proposer, **fields)
        self.detector.requires_grad_(False)
        self.classifier = MODELS.build(classifier)
        self.proposer_checkpoint = proposer_checkpoint
        self.proposals, self.iou_threshold = proposals, iou_threshold
        self.samples, self.max_rotation = samples, max_rotation

    def init_weights(self) -> None:
        if self.proposer_checkpoint is None:
            raise InputError("LogoDetector trains only its classifier: give a proposer_checkpoint")
        load_whole(self.detector, read_tensors(self.proposer_checkpoint))
        self._is_init = True

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        crops, labels = [], []
        for image, sample in zip(batch_inputs, batch_data_samples, strict=True):
            logos = get_box_tensor(sample.gt_instances.bboxes)
            ignored = get_box_tensor(sample.ignored_instances.get("bboxes", logos[:0]))
            boxes, gt_indices = sample_boxes(logos, ignored, sample.img_shape, self.samples)
            angles = math.radians(self.max_rotation) * (2 * torch.rand_like(boxes[:, 0]) - 1)
            crops.append(crop_boxes(image, boxes, angles))
            background = self.classifier.num_classes
            labels.append(F.pad(sample.gt_instances.labels, (0, 1), value=background)[gt_indices])
        logits, targets = self.classifier(torch.cat(crops)), torch.cat(labels)
        return {
            "loss_class": F.cross_entropy(logits, targets, label_smoothing=0.05),
            "accuracy": (logits.argmax(1) == targets).float().mean(),
        }

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        samples = self.detector.predict(batch_inputs, batch_data_samples, rescale=False)
        for image, sample in zip(batch_inputs, samples, strict=True):
            logos = self.classify(image, self.choose(sample.pred_instances).to(image.device))
            if rescale:
                logos.bboxes /= logos.bboxes.new_tensor(sample.get("scale_factor", (1, 1)) * 2)
            sample.pred_instances = logos
        return samples

    def choose(self, found: InstanceData) -> InstanceData:
        """The boxes and scores that go to the classifier, best first."""
        boxes, scores = get_box_tensor(found.bboxes).float(), found.scores.float()
        kept = nms(boxes, scores, self.iou_threshold)[: self.proposals]
        return InstanceData(bboxes=boxes[kept], scores=scores[kept])

    def classify(self, image: Tensor, proposals: InstanceData) -> InstanceData:
        """Those that are no background, scored by the proposal's score times the class's chance."""
        chances, labels = self.classifier(crop_boxes(image, proposals.bboxes)).softmax(1).max(1)
        scores = proposals.scores * chances
        order = scores.argsort(descending=True)
        kept = order[labels[order] < self.classifier.num_classes]
        return InstanceData(bboxes=proposals.bboxes[kept], scores=scores[kept], labels=labels[kept])
