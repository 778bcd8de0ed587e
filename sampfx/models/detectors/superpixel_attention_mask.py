"""AttentionMask with superpixel refinement (thesis chapter 5)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS, TASK_UTILS
from mmdet.structures import DetDataSample, SampleList
from torch import Tensor

from sampfx.errors import InputError
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.device.network_input import working_pixels
from sampfx.models.device.precision import predicting
from sampfx.models.layers.building import build_part
from sampfx.models.refinement.base import Evidence
from sampfx.models.refinement.outlining import outline_loss
from sampfx.models.window_heads.base import Positives
from sampfx.ops.threads import meanwhile
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects
from sampfx.structures.soft_masks import SoftMasks
from sampfx.structures.superpixel_stack import SuperpixelStack
from sampfx.structures.windows import Pyramid

Stack = Callable[[], SuperpixelStack]


@MODELS.register_module()
class SuperpixelAttentionMask(AttentionMask):
    """`AttentionMask`, followed by a refinement that fits each mask to superpixels.

    The superpixels are computed from the network's input, so they follow any augmentation. The
    model computes them while the network runs, unless `AddSuperpixels` has done so in the data
    loader.

    Args:
        superpixels: The arguments of `SuperpixelGenerator`.
        refinement_head: The config of the head that chooses each mask's superpixels.
        superpixel_maps: For each level, the index of the superpixel map that it uses. By default,
            each level has a map of its own.
        refinement_only: Train only the outline head and the refinement head. The other parts must
            be loaded from a checkpoint.
        kwargs: The arguments of `AttentionMask`. `test_cfg` has two more fields. `refined_nms` is a
            second NMS, after the refinement. `keep_superpixels` adds the superpixel maps to each
            result, as `pred_superpixels`.
    """

    TEST_DEFAULTS = AttentionMask.TEST_DEFAULTS | {
        "refined_nms": {"iou_threshold": 0.95},
        "keep_superpixels": False,
    }

    def __init__(
        self,
        superpixels: dict,
        refinement_head: dict,
        superpixel_maps: Sequence[int] | None = None,
        refinement_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.superpixels = TASK_UTILS.build({"type": "mmdet.SuperpixelGenerator", **superpixels})
        maps = len(self.superpixels.counts)
        self.superpixel_maps = np.array(range(maps) if superpixel_maps is None else superpixel_maps)
        if len(self.superpixel_maps) != len(self.levels):
            raise InputError(
                f"the {len(self.levels)} levels need as many superpixel counts, or as many "
                f"entries in superpixel_maps; got {len(self.superpixel_maps)}"
            )
        self.refinement_only = refinement_only
        if refinement_only:
            for part in self.children():
                part.requires_grad_(part is self.outline_head)
        known = {"maps": maps, "fine_channels": self.neck.fine_channels}
        self.refinement_head = build_part(refinement_head, **known)

    def refiner(self, images: Tensor, samples: SampleList) -> Callable[..., Any] | None:
        if not self.test_cfg.refine:
            return None
        frames = [Frame.unpadded(sample.metainfo) for sample in samples]
        stacks = self.start_superpixels(images, samples, frames)

        def refine(pyramid: Pyramid, n: int, soft: SoftMasks) -> tuple[np.ndarray, CompactMasks]:
            if self.test_cfg.get("keep_superpixels"):
                samples[n].pred_superpixels = torch.as_tensor(stacks[n]().maps)
            coarse = self.on_superpixels(soft, frames[n])
            chosen = self.refinement_head.chooses(coarse, frames[n].work)
            if not len(chosen):
                return chosen, CompactMasks.empty(*frames[n].work)
            with predicting(pyramid.fine.device), self.autocast(pyramid.fine):
                evidence = self.evidence(stacks[n](), pyramid, n, frames[n])
                return chosen, self.refinement_head.predict(evidence, coarse[chosen])

        return refine

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        objects, count = self.objects(batch_data_samples), self.train_cfg.windows
        frames = [Frame.of(sample.metainfo) for sample in batch_data_samples]
        stacks = self.start_superpixels(batch_inputs, batch_data_samples, frames)
        with self.autocast(batch_inputs):
            stages = self._stages(batch_inputs, batch_data_samples)
            pyramid = self.neck(stages)
            losses: dict[str, Tensor] = {}
            if self.refinement_only:
                positives = self.positives(pyramid, objects, count)
            else:
                attention = self.attend(pyramid)
                losses, positives = self.proposal_loss(pyramid, attention, objects, count)
            if self.whole_head is not None:
                of_wholes, on_objects = self.whole_head.loss(stages, objects)
                losses |= {} if self.refinement_only else of_wholes
                positives = positives.joined(on_objects())
            return losses | self.refinement_loss(pyramid, positives, objects, frames, stacks)

    def refinement_loss(
        self,
        pyramid: Pyramid,
        positives: Positives,
        objects: Sequence[Objects],
        frames: Sequence[Frame],
        stacks: Sequence[Stack],
    ) -> dict[str, Tensor]:
        """The losses of the outline head, and of the refinement head on what that has drawn."""
        losses, drawn = outline_loss(self.outline_head, pyramid, positives, objects)
        parts, head = [], self.refinement_head
        for n, (frame, (soft, gt_indices)) in enumerate(zip(frames, drawn(), strict=True)):
            coarse = self.on_superpixels(soft, frame)
            chosen = head.chooses(coarse, frame.work)
            wanted, gt_indices = np.unique(gt_indices[chosen], return_inverse=True)
            truth = objects[n].masks[wanted].resize(*frame.work)
            evidence = self.evidence(stacks[n](), pyramid, n, frame)
            parts.append(head.loss(evidence, coarse[chosen], truth, gt_indices))
        return losses | {name: torch.stack([p[name] for p in parts]).mean() for name in parts[0]}

    def start_superpixels(
        self, images: Tensor, samples: SampleList, frames: Sequence[Frame]
    ) -> list[Stack]:
        """For each image, what waits for its superpixels at the working size."""
        pixels = map(partial(working_pixels, self.data_preprocessor), images, samples, frames)
        return [
            meanwhile(partial(self._stack, rgb, sample), always=not images.is_cpu)
            for rgb, sample in zip(pixels, samples, strict=True)
        ]

    def on_superpixels(self, masks: SoftMasks, frame: Frame) -> SoftMasks:
        """Masks in the input's pixels, as a refinement head takes them."""
        levels = self.superpixel_maps[masks.levels]
        return replace(masks.scaled(frame.factors(frame.work)), levels=levels)

    @staticmethod
    def evidence(stack: SuperpixelStack, pyramid: Pyramid, n: int, frame: Frame) -> Evidence:
        height, width = np.divide(frame.work, frame.input) * pyramid.fine_stride
        return Evidence(stack, pyramid.fine[n].permute(1, 2, 0), (height, width))

    def _stack(self, rgb: np.ndarray, sample: DetDataSample) -> SuperpixelStack:
        return SuperpixelStack(self.superpixels.of_sample(rgb, sample), rgb)
