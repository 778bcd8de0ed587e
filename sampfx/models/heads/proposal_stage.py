"""AttentionMask in the place of a two-stage detector's RPN."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import clip_boxes_to_image, nms

from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError
from sampfx.models.building import build_part
from sampfx.models.necks.any_pyramid import AnyPyramid
from sampfx.models.wrappers.trained_model import evaluating
from sampfx.models.wrappers.whole_weights import WholeWeights
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import Objects, Pyramid, sides

Samples = list[DetDataSample]


@MODELS.register_module()
class AttentionMaskRPNHead(WholeWeights):
    """A SOAM and a window head on the detector's own pyramid. A proposal is the box of a mask.

    The heads learn the data's masks if the pipeline loads them, and otherwise the filled boxes.
    Of the detector's `rpn_proposal` and `test_cfg.rpn`, `nms_pre` is the number of windows, and
    `nms.iou_threshold`, `max_per_img` and `min_bbox_size` mean what they do for an RPN.

    Args:
        in_channels: Of the detector's maps. It, `strides`, `levels`, `channels` and
            `fine_channels` are those of `AnyPyramid`.
        soam_head: As in `AttentionMask`. The default is `AdaptiveSOAMHead`.
        window_head: Likewise. The default is `DynamicWindowHead`.
        train_windows: How many the SOAM proposes for the window head's loss.
        num_classes: The detector supplies it, `train_cfg` and `test_cfg`. Only the last is used.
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
    ) -> None:
        super().__init__()
        self.train_windows, self.test_cfg = train_windows, test_cfg
        self.neck = AnyPyramid(levels, in_channels, strides, None, channels, fine_channels)
        widths = {"in_channels": self.neck.channels, "fine_channels": self.neck.fine_channels}
        self.soam_head, self.window_head = (
            build_part({"type": kind, **(config or {})}, levels=levels, **widths)
            for kind, config in (
                ("AdaptiveSOAMHead", soam_head),
                ("DynamicWindowHead", window_head),
            )
        )

    def loss(self, maps: Sequence[Tensor], samples: Samples) -> dict[str, Tensor]:
        return self._loss(list(self._pyramids(maps)), samples)

    def loss_and_predict(
        self, maps: Sequence[Tensor], samples: Samples, proposal_cfg: ConfigDict | None = None
    ) -> tuple[dict[str, Tensor], list[InstanceData]]:
        pyramids, settings = list(self._pyramids(maps)), proposal_cfg or self.test_cfg
        losses = self._loss(pyramids, samples)
        with torch.no_grad(), evaluating(self):
            pairs = zip(pyramids, samples, strict=True)
            return losses, [self._propose(*pair, settings) for pair in pairs]

    @torch.no_grad()
    def predict(
        self, maps: Sequence[Tensor], samples: Samples, rescale: bool = False
    ) -> list[InstanceData]:
        found = []
        for pyramid, sample in zip(self._pyramids(maps), samples, strict=True):
            found.append(self._propose(pyramid, sample, self.test_cfg))
            if rescale:
                found[-1].bboxes /= found[-1].bboxes.new_tensor(sample.scale_factor).repeat(2)
        return found

    def _pyramids(self, maps: Sequence[Tensor]) -> Iterator[Pyramid]:
        return map(self.neck, zip(*(item.split(1) for item in maps), strict=True))

    def _loss(self, pyramids: list[Pyramid], samples: Samples) -> dict:
        losses = []
        for pyramid, sample in zip(pyramids, samples, strict=True):
            objects, attention = _objects(sample), self.soam_head(pyramid)
            windows = self.soam_head.select(attention, self.train_windows)
            of_windows = self.window_head.loss(pyramid, windows, objects)[0]
            losses.append(self.soam_head.loss(attention, objects) | of_windows)
        return {name: sum(item[name] for item in losses) / len(losses) for name in losses[0]}

    def _propose(
        self, pyramid: Pyramid, sample: DetDataSample, settings: ConfigDict
    ) -> InstanceData:
        size, count = sample.img_shape[:2], settings.get("nms_pre", settings.max_per_img)
        windows = self.soam_head.select(self.soam_head(pyramid), count)
        coarse = self.window_head.predict(pyramid, windows, count)
        if not (coarse.scores.isfinite().all() and coarse.logits.sum().isfinite()):
            raise InputError("the proposal stage predicts NaN: its training has diverged")
        boxes = coarse.boxes.new_tensor(coarse.paste(size).boxes)
        # Early in a training masks are often empty, and the second stage still needs boxes.
        boxes = boxes.where(boxes.any(1, keepdim=True), clip_boxes_to_image(coarse.boxes, size))
        large = sides(boxes).amin(1) > max(settings.get("min_bbox_size", 0), 0)
        boxes, scores = boxes[large], coarse.scores[large]
        kept = nms(boxes, scores, settings.nms.iou_threshold)[: settings.max_per_img]
        return InstanceData(bboxes=boxes[kept], scores=scores[kept], labels=torch.zeros_like(kept))


def _objects(sample: DetDataSample) -> Objects:
    size = sample.img_shape[:2]
    boxes, masks = get_box_tensor(sample.gt_instances.bboxes), _masks(sample.gt_instances, size)
    visible = np.flatnonzero(masks.areas)
    crowds = _masks(sample.get("ignored_instances", InstanceData()), size)
    nothing = boxes.new_zeros(len(visible), dtype=torch.bool)
    return Objects(boxes[visible].float(), masks[visible], nothing, crowds)


def _masks(instances: InstanceData, size: tuple[int, int]) -> CompactMasks:
    if not len(instances):
        return CompactMasks.empty(*size)
    if "masks" in instances:
        return as_compact(instances.masks)
    boxes = get_box_tensor(instances.bboxes).cpu().numpy()
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, *size)
