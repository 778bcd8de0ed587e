"""AttentionMask (thesis chapter 4): attend to a pyramid, then segment the chosen windows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from sampfx.datasets.lazy_masks import LazyMasks, as_compact
from sampfx.errors import InputError
from sampfx.models.building import build_part
from sampfx.models.precision import fast_dtype
from sampfx.models.wrappers.whole_weights import WholeWeights
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import (
    CoarseMasks,
    Objects,
    Pyramid,
    SoftMasks,
    Windows,
    grid_windows,
)


@dataclass(frozen=True)
class View:
    """One image of a batch: its (1, 3, H, W) normalised pixels, and what is known of it."""

    image: Tensor
    sample: DetDataSample
    frame: Frame


@MODELS.register_module()
class AttentionMask(WholeWeights, BaseDetector):
    """Each image of a batch runs alone, so that no result depends on another image's padding.

    Args:
        levels: The strides of the pyramid, which the neck and the heads are built for.
        soam_head: None makes every window a candidate, which is FastMask.
        outline_head: Redraws the masks that survive NMS, as a first step of refinement.
        train_cfg: `windows` that the SOAM proposes to the window head; `model_labelled_class`,
            the label of the objects that a teacher found.
        test_cfg: `windows` that the SOAM proposes; `max_per_img`; `mask_threshold`, a
            probability; `nms`, either None, `dict(iou_threshold=...)` or `dict(sigma=...)` for
            soft NMS; `refine`, which models with refinement obey.
        mixed_precision: Run the layers in bfloat16 where the hardware has it.
    """

    TRAIN_DEFAULTS: dict[str, Any] = {"windows": 300, "model_labelled_class": None}
    TEST_DEFAULTS: dict[str, Any] = {
        "windows": 1000,
        "max_per_img": 1000,
        "mask_threshold": 0.5,
        "nms": None,
        "refine": True,
    }

    def __init__(
        self,
        levels: Sequence[int],
        backbone: dict,
        neck: dict,
        soam_head: dict | None,
        window_head: dict,
        outline_head: dict | None = None,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        mixed_precision: bool = False,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        if not levels or list(levels) != sorted(set(levels)):
            raise InputError(f"levels must be rising strides; got {levels}")
        self.levels = list(levels)
        self.train_cfg = _settings("train_cfg", train_cfg, self.TRAIN_DEFAULTS)
        self.test_cfg = _settings("test_cfg", test_cfg, self.TEST_DEFAULTS)
        self.mixed_precision = mixed_precision
        self.backbone = build_part(backbone, levels=self.levels)
        self.neck = build_part(neck, levels=self.levels)
        known = {
            "levels": self.levels,
            "in_channels": self.neck.channels,
            "fine_channels": self.neck.fine_channels,
        }
        self.soam_head = build_part(soam_head, **known) if soam_head else None
        self.window_head = build_part(window_head, **known)
        self.outline_head = build_part(outline_head, **known) if outline_head else None

    def extract_feat(self, batch_inputs: Tensor) -> Pyramid:
        return self.neck(self.backbone(batch_inputs))

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> tuple[Tensor, ...]:
        with self._autocast(batch_inputs):
            return tuple(self.extract_feat(batch_inputs).maps)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        losses = []
        for view in _views(batch_inputs, batch_data_samples):
            with self._autocast(batch_inputs):
                pyramid = self.extract_feat(view.image)
                losses.append(self._image_loss(view, pyramid, self._objects(view))[0])
        return {name: sum(item[name] for item in losses) / len(losses) for name in losses[0]}

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        for view in _views(batch_inputs, batch_data_samples, Frame.unpadded):
            size = view.frame.photo if rescale else view.frame.input
            with self._autocast(batch_inputs):
                masks, scores = self._propose(view, size)
            visible = np.flatnonzero(masks.areas)
            view.sample.pred_instances = _instances(masks[visible], scores[visible], view.image)
        return batch_data_samples

    def coarse_masks(self, pyramid: Pyramid) -> CoarseMasks:
        """The test-time masks in their windows, before any suppression."""
        count = self.test_cfg.max_per_img
        if self.soam_head is None:
            windows = grid_windows(pyramid)
        else:
            wanted = max(self.test_cfg.windows, count)
            windows = self.soam_head.select(self.soam_head(pyramid), wanted)
        coarse = self.window_head.predict(pyramid, windows, count)
        if not (coarse.scores.isfinite().all() and coarse.logits.sum().isfinite()):
            raise InputError("the model predicts NaN: its training has diverged")
        return coarse

    @torch.no_grad()
    def outlines(self, pyramid: Pyramid, coarse: CoarseMasks) -> tuple[SoftMasks, np.ndarray]:
        """The masks after the outline head, if there is one, and the index of each in `coarse`."""
        if self.outline_head is None:
            return coarse, np.arange(len(coarse))
        return self.outline_head.predict(pyramid, coarse)

    def _propose(self, view: View, size: tuple[int, int]) -> tuple[CompactMasks, np.ndarray]:
        """Masks on a grid of the given size with their scores, best first."""
        pyramid = self.extract_feat(view.image)
        coarse, masks = self._rank(view, self.coarse_masks(pyramid))
        if self.outline_head and self.test_cfg.refine:
            redrawn, index = self.outlines(pyramid, coarse)
            masks = CompactMasks.cat([self._paste(view, run, size) for run in redrawn.runs])
            masks = masks[index.argsort()]
        elif size != view.frame.work:
            masks = self._paste(view, coarse, size)
        return masks, coarse.scores.cpu().numpy()

    def _paste(self, view: View, coarse: CoarseMasks, size: tuple[int, int]) -> CompactMasks:
        scaled = replace(coarse, boxes=view.frame.scale(coarse.boxes, size))
        return scaled.paste(size, self.test_cfg.mask_threshold)

    def _rank(self, view: View, coarse: CoarseMasks) -> tuple[CoarseMasks, CompactMasks]:
        """Those that survive NMS, best first, also pasted at the working size."""
        masks = self._paste(view, coarse, view.frame.work)
        scores = coarse.scores.cpu().numpy() * (masks.areas > 0)
        kept, scores = suppress(masks, scores, self.test_cfg.nms, self.test_cfg.max_per_img)
        coarse = coarse[torch.from_numpy(kept).to(coarse.boxes.device)]
        return replace(coarse, scores=coarse.scores.new_tensor(scores)), masks[kept]

    def _image_loss(
        self, view: View, pyramid: Pyramid, objects: Objects
    ) -> tuple[dict[str, Tensor], CoarseMasks, Tensor]:
        """The losses, and the masks of the windows on objects with the index of each object."""
        losses: dict[str, Tensor] = {}
        windows: Windows
        if self.soam_head is None:
            windows = grid_windows(pyramid)
        else:
            attention = self.soam_head(pyramid)
            losses |= self.soam_head.loss(attention, objects)
            windows = self.soam_head.select(attention, self.train_cfg.windows)
        window_losses, coarse, owners = self.window_head.loss(pyramid, windows, objects)
        if self.outline_head is not None:
            losses |= self.outline_head.loss(pyramid, coarse, objects, owners)
        return losses | window_losses, coarse, owners

    def _objects(self, view: View) -> Objects:
        instances, ignored = view.sample.gt_instances, view.sample.get("ignored_instances")
        if "masks" not in instances:
            raise InputError("training needs masks: load them with LoadObjects or with_mask=True")
        masks = as_compact(instances.masks)
        visible = np.flatnonzero(masks.areas)
        teacher = self.train_cfg.model_labelled_class
        has_crowds = ignored is not None and "masks" in ignored and len(ignored)
        return Objects(
            get_box_tensor(instances.bboxes)[visible].float(),
            masks[visible],
            instances.labels[visible] == (-1 if teacher is None else teacher),
            as_compact(ignored.masks) if has_crowds else masks[:0],
        )

    def _autocast(self, inputs: Tensor) -> AbstractContextManager:
        kind, dtype = inputs.device.type, fast_dtype(inputs.device)
        if self.mixed_precision and dtype == torch.bfloat16:
            return torch.autocast(kind, dtype)
        return nullcontext()


def suppress(
    masks: CompactMasks, scores: np.ndarray, nms: dict | None, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and scores of the best masks, under the `nms` of a test config."""
    if nms and "sigma" in nms:
        return masks.soft_nms(scores, nms["sigma"], limit)
    if nms:
        kept = masks.nms(scores, nms["iou_threshold"], limit)
    else:
        kept = np.argsort(-scores, kind="stable")[:limit]
    return kept, scores[kept]


def _settings(name: str, given: dict | None, defaults: dict) -> ConfigDict:
    if unknown := sorted(set(given or {}) - set(defaults)):
        raise InputError(f"{name} has no field {unknown[0]!r}; it takes {', '.join(defaults)}")
    return ConfigDict({**defaults, **(given or {})})


def _views(
    images: Tensor, samples: list[DetDataSample], frame: Callable = Frame.of
) -> Iterator[View]:
    for image, sample in zip(images, samples, strict=True):
        height, width = sample.get("pad_shape", image.shape[1:])[:2]
        yield View(image[None, :, :height, :width], sample, frame(sample.metainfo))


def _instances(masks: CompactMasks, scores: np.ndarray, like: Tensor) -> InstanceData:
    return InstanceData(
        bboxes=torch.from_numpy(masks.boxes).to(like.device),
        scores=torch.from_numpy(scores).float().to(like.device),
        labels=torch.zeros(len(masks), dtype=torch.int64, device=like.device),
        masks=LazyMasks(masks),
    )
