"""AttentionMask in the place of a two-stage detector's RPN."""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

from sampfx.errors import InputError
from sampfx.inference.outputs import Outputs
from sampfx.inference.settings import TEST_DEFAULTS, Budget
from sampfx.inference.suppression import Suppression
from sampfx.models.detectors.proposal_stage import ProposalStage, mask_outputs
from sampfx.models.device.transfers import download
from sampfx.models.necks.any_pyramid import AnyPyramid
from sampfx.models.soams.base import Attention
from sampfx.models.task_modules.targets import objects_of
from sampfx.models.wrappers.trained_model import evaluating
from sampfx.ops.boxes import sides
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class AttentionMaskRPNHead(ProposalStage):
    """Replaces a detector's region proposal network (RPN) with a SOAM and a window head.

    They predict masks on the detector's own feature maps, and each proposal is the box around a
    mask. They learn from the annotated masks if the pipeline loads those, and otherwise from the
    boxes.

    The detector's `train_cfg.rpn_proposal` and `test_cfg.rpn` still apply. `nms_pre` is the number
    of windows. `nms.iou_threshold`, `max_per_img` and `min_bbox_size` mean what they do for an RPN.

    Args:
        in_channels: The channels of the detector's feature maps.
        strides: The strides of those maps.
        levels: The strides of the levels that the heads read. A missing one is pooled.
        channels: Every level is projected to this many channels.
        fine_channels: The same for the finest map, from which the masks are drawn.
        soam_head: The config of the SOAM. The default is `AdaptiveSOAMHead`.
        window_head: The config of the window head. The default is `DynamicWindowHead`.
        train_windows: How many windows the SOAM passes to the window head in training.
        num_classes: Unused. The detector supplies it, with `train_cfg` and `test_cfg`.
    """

    IS_ADDITION = True

    def __init__(
        self,
        in_channels: int | Sequence[int],
        strides: Sequence[int] = (4, 8, 16, 32, 64),
        levels: Sequence[int] = (8, 16, 32, 64, 128),
        channels: int | None = 96,
        fine_channels: int | None = 32,
        soam_head: dict | None = None,
        window_head: dict | None = None,
        train_windows: int = 200,
        num_classes: int = 1,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.train_windows, self.test_cfg = train_windows, test_cfg
        self.neck = AnyPyramid(levels, in_channels, strides, None, channels, fine_channels)
        soam_head = {"type": "AdaptiveSOAMHead", **(soam_head or {})}
        self.build_heads(levels, soam_head, {"type": "DynamicWindowHead", **(window_head or {})})

    def loss(self, maps: Sequence[Tensor], samples: SampleList) -> dict[str, Tensor]:
        return self._loss(maps, samples)[0]

    def loss_and_predict(
        self, maps: Sequence[Tensor], samples: SampleList, proposal_cfg: ConfigDict | None = None
    ) -> tuple[dict[str, Tensor], list[InstanceData]]:
        losses, pyramid, attention = self._loss(maps, samples)
        with evaluating(self):
            return losses, self._boxes(pyramid, attention, samples, proposal_cfg or self.test_cfg)

    @torch.no_grad()
    def predict(
        self, maps: Sequence[Tensor], samples: SampleList, rescale: bool = False
    ) -> list[InstanceData]:
        pyramid = self.neck(maps)
        found = self._boxes(pyramid, self.attend(pyramid), samples, self.test_cfg)
        for own, sample in zip(found, samples, strict=True):
            if rescale:
                own.bboxes /= own.bboxes.new_tensor(sample.scale_factor).repeat(2)
        return found

    def _loss(self, maps: Sequence[Tensor], samples: SampleList) -> tuple[dict, Pyramid, Attention]:
        pyramid, objects = self.neck(maps), [*map(objects_of, samples)]
        attention = self.attend(pyramid)
        losses = self.proposal_loss(pyramid, attention, objects, self.train_windows)[0]
        return losses, pyramid, attention

    @torch.no_grad()
    def _boxes(
        self, pyramid: Pyramid, attention: Attention, samples: SampleList, settings: ConfigDict
    ) -> list[InstanceData]:
        if Suppression.of(settings.nms, "the RPN's nms").type != "nms":
            raise InputError("AttentionMaskRPNHead's boxes take hard NMS alone")
        count = settings.get("nms_pre", settings.max_per_img)
        asked = TEST_DEFAULTS | {"windows": count, "max_per_img": count}
        masks = self.propose(pyramid, attention, Budget.of(asked, self.window_head.second_looks))
        outputs = Outputs.of_batch(download(mask_outputs(masks, len(samples))), pyramid.fine_stride)
        found = []
        for own, sample in zip(outputs, samples, strict=True):
            height, width = sample.img_shape[:2]
            boxes = own.coarse().paste((height, width)).boxes
            # Early in a training masks are often empty, and the second stage still needs boxes.
            clipped = own.windows.clip(0, [width, height] * 2).astype(np.float32)
            boxes = np.where(boxes.any(1, keepdims=True), boxes, clipped)
            large = sides(boxes).min(1) > max(settings.get("min_bbox_size", 0), 0)
            usable = large & (own.scores >= 0)
            bboxes, scores = torch.from_numpy(boxes[usable]), torch.from_numpy(own.scores[usable])
            kept = nms(bboxes, scores, settings.nms.iou_threshold)[: settings.max_per_img]
            best = InstanceData(bboxes=bboxes[kept], scores=scores[kept])
            best.labels = torch.zeros_like(kept)
            found.append(best.to(pyramid.fine.device))
        return found
