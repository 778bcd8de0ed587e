"""An R-CNN whose second stage sees a frozen model's proposals beside its RPN's."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import mmcv
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import get_box_tensor
from mmdet.utils import get_test_pipeline_cfg
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import box_iou

from sampfx.errors import InputError
from sampfx.models.device.network_input import network_pixels
from sampfx.models.serving.viewer import steps_for_arrays
from sampfx.models.wrappers.base import DetectorWrapper
from sampfx.models.wrappers.trained_model import TrainedModel
from sampfx.structures.frame import Frame

DEFAULT_PROPOSER: dict[str, Any] = {
    "config": "sampfx::sampfx/sampfx-tiny.py",
    "checkpoint": "sampfx://sampfx-tiny",
}


@MODELS.register_module()
class MixedProposalRCNN(DetectorWrapper):
    """A two-stage detector whose second stage gets sampfx's proposals as well as its RPN's.

    It takes the place of `FasterRCNN`, `MaskRCNN` or `CascadeRCNN`, and loads their checkpoints.

    Args:
        budgets: The number of proposals from each source, as in `dict(rpn=700, sampfx=300)`. The
            RPN's own `max_per_img` still limits its share.
        proposer: The sampfx model, as `dict(config=..., checkpoint=..., test_cfg=...)`. The default
            is sampfx-tiny. It is frozen, and sees the same pixels as the detector. If the pipeline
            loads proposals from a file, those are used instead. With None, the pipeline must load
            them.
        max_overlap: An RPN box is skipped if it has a higher IoU with one of sampfx's.
        fields: The rest of the detector's config.
    """

    def __init__(
        self,
        budgets: dict[str, int],
        proposer: dict | None = DEFAULT_PROPOSER,
        max_overlap: float = 0.7,
        **fields: Any,
    ) -> None:
        super().__init__("mmdet.TwoStageDetector", **fields)
        if set(budgets) != {"rpn", "sampfx"} or min(budgets.values()) < 0 or not self.with_rpn:
            raise InputError(f"mixing needs an rpn_head and budgets rpn and sampfx; got {budgets}")
        self.budgets, self.max_overlap = dict(budgets), max_overlap
        self.proposer = None if proposer is None else TrainedModel(**DEFAULT_PROPOSER | proposer)
        if self.proposer is not None:
            settings = self.proposer.model.test_cfg
            settings["max_per_img"] = max(settings.get("max_per_img", 0), budgets["sampfx"])
            steps = steps_for_arrays(get_test_pipeline_cfg(self.proposer.config))
            with DefaultScope.overwrite_default_scope("mmdet"):
                self.proposer_pipeline = Compose(steps)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        maps, classless = self.extract_feat(batch_inputs), deepcopy(batch_data_samples)
        for sample in classless:
            sample.gt_instances.labels.zero_()
        settings = self.train_cfg.get("rpn_proposal", self.test_cfg.rpn)
        losses, own = self.rpn_head.loss_and_predict(maps, classless, proposal_cfg=settings)
        losses = {(key if "rpn" in key else f"rpn_{key}"): value for key, value in losses.items()}
        frames = [Frame.of(sample.metainfo) for sample in batch_data_samples]
        mixed = self._mix(own, batch_inputs, batch_data_samples, frames)
        return losses | self.roi_head.loss(maps, mixed, batch_data_samples)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        maps = self.extract_feat(batch_inputs)
        own = self.rpn_head.predict(maps, batch_data_samples, rescale=False)
        frames = [Frame.unpadded(sample.metainfo) for sample in batch_data_samples]
        mixed = self._mix(own, batch_inputs, batch_data_samples, frames)
        found = self.roi_head.predict(maps, mixed, batch_data_samples, rescale=rescale)
        return self.add_pred_to_datasample(batch_data_samples, found)

    def _mix(
        self, own: list[InstanceData], images: Tensor, samples: SampleList, frames: Sequence[Frame]
    ) -> list[InstanceData]:
        return [
            mix_proposals(
                found, self._propose(image, sample, frame), self.budgets, self.max_overlap
            )
            for found, image, sample, frame in zip(own, images, samples, frames, strict=True)
        ]

    @torch.no_grad()
    def _propose(self, image: Tensor, sample: DetDataSample, frame: Frame) -> InstanceData:
        """The second source's proposals, in the input's pixels."""
        if "proposals" in sample:
            return sample.proposals
        if self.proposer is None:
            raise InputError("without a proposer, the pipeline needs LoadProposals")
        bgr = mmcv.rgb2bgr(network_pixels(image, frame, self.data_preprocessor))
        batch = pseudo_collate([self.proposer_pipeline({"img": bgr})])
        with torch.autocast(image.device.type, enabled=False):  # it chooses its own precision
            found = self.proposer.model.test_step(batch)[0].pred_instances.to(image.device)
        scale = found.bboxes.new_tensor([frame.input[i] / frame.work[i] for i in (1, 0, 1, 0)])
        return InstanceData(bboxes=found.bboxes * scale, scores=found.scores)


def mix_proposals(
    rpn: InstanceData, ours: InstanceData, budgets: dict[str, int], max_overlap: float
) -> InstanceData:
    """The best of `ours`, then the best of the RPN's that repeat none of them.

    Each keeps its source's score. The two are not comparable, and no second stage reads them.
    """

    def best_first(found: InstanceData) -> tuple[Tensor, Tensor]:
        scores, order = found.scores.float().sort(descending=True, stable=True)
        return get_box_tensor(found.bboxes).float()[order], scores

    boxes, scores = (part[: budgets["sampfx"]] for part in best_first(ours))
    others, other_scores = best_first(rpn)
    new = torch.nonzero(~(box_iou(others, boxes) > max_overlap).any(1))[: budgets["rpn"], 0]
    boxes, scores = torch.cat([boxes, others[new]]), torch.cat([scores, other_scores[new]])
    return InstanceData(bboxes=boxes, scores=scores, labels=torch.zeros_like(scores).long())
