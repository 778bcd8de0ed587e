"""AttentionMask (thesis chapter 4): attend to a pyramid, then segment the chosen windows.

One network of fixed shapes goes from the pixels to masks in windows, and the host does the rest.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine import ConfigDict
from torch import Tensor

from sampfx.errors import InputError
from sampfx.inference.outputs import Outputs
from sampfx.inference.settings import TEST_DEFAULTS, Budget, checked_settings
from sampfx.inference.views.view import Job
from sampfx.inference.views.zoom import Zoom
from sampfx.models.backbones.fitting import build_backbone
from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.classifiers.mask_features import MaskFeatures, pool_features
from sampfx.models.detectors.proposal_stage import ProposalStage, mask_outputs
from sampfx.models.device.network_input import (
    by_padded_size,
    forget_pixels,
    remember_pixels,
    working_pixels,
)
from sampfx.models.device.precision import fast_dtype
from sampfx.models.device.transfers import download
from sampfx.models.layers.building import build_part
from sampfx.models.refinement.outlining import outline_loss, outline_outputs
from sampfx.models.serving.instances import as_instances
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.models.soams.base import Attention
from sampfx.models.task_modules.targets import objects_of
from sampfx.models.whole_heads.cell_network import CELL
from sampfx.structures.frame import Frame
from sampfx.structures.objects import Objects
from sampfx.structures.windows import Pyramid, WindowMasks

# From what masks look like to their (N,) scores and labels.
Classifier = Callable[[MaskFeatures], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Encoding:
    """What the network knows of (B, 3, H, W) images before it reads any window.

    Attributes:
        stages: The backbone's maps.
        sharp: The pyramid with the outline head's fine map, if that head is in use.
    """

    images: Tensor
    stages: Sequence[Tensor]
    pyramid: Pyramid
    attention: Attention
    sharp: Pyramid | None


@MODELS.register_module()
class AttentionMask(ProposalStage, BaseDetector):
    """The proposal model: attention chooses windows on a feature pyramid, and each gets a mask.

    Only images of the same padded size are tested together, so no result depends on its batch.

    Args:
        levels: The strides of the pyramid, which the neck and the heads are built for.
        soam_head: The attention that chooses the windows. None keeps them all, as FastMask does.
        outline_head: Redraws the large masks, as a first step of refinement.
        whole_head: Adds the masks of large objects, with the whole image as its window.
        classifier: Gives every mask a class, and a score in the place of the window head's.
        train_cfg: Its `windows` is how many windows the SOAM passes to the window head in training.
        test_cfg: See docs/components.md.
        mixed_precision: Run the layers in bfloat16 where the hardware has it.
    """

    TRAIN_DEFAULTS: dict[str, Any] = {"windows": 300}
    TEST_DEFAULTS = TEST_DEFAULTS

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
        classifier: dict | None = None,
        whole_head: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        if not levels or list(levels) != sorted(set(levels)):
            raise InputError(f"levels must be rising strides; got {levels}")
        self.train_cfg = ConfigDict(checked_settings("train_cfg", train_cfg, self.TRAIN_DEFAULTS))
        self.test_cfg = ConfigDict(checked_settings("test_cfg", test_cfg, self.TEST_DEFAULTS))
        self.mixed_precision = mixed_precision
        self.data_preprocessor.register_forward_hook(remember_pixels)
        self.backbone, neck, whole_head = build_backbone(backbone, levels, neck, whole_head)
        self.neck = build_part(neck, levels=list(levels))
        self.build_heads(levels, soam_head, window_head)
        widths = {"in_channels": self.neck.channels, "fine_channels": self.neck.fine_channels}
        self.outline_head = build_part(outline_head, **widths) if outline_head else None
        self.classifier = build_part(classifier) if classifier else None
        self.whole_head = None
        if whole_head:
            if not getattr(self.window_head, "object_scores", False):
                raise InputError("a whole_head needs a window head with object_scores=True")
            if self.data_preprocessor.pad_size_divisor % CELL:
                raise InputError(f"a whole_head needs a pad_size_divisor of {CELL} or a multiple")
            size = self.window_head.mask_size
            self.whole_head = build_part(whole_head, levels=self.levels, mask_size=size)
        if self.test_cfg.get("alternatives") and not getattr(self.window_head, "kinds", False):
            raise InputError("test_cfg.alternatives needs a window head with kinds=True")

    def extract_feat(self, batch_inputs: Tensor, samples: SampleList | None = None) -> Pyramid:
        return self.neck(self._stages(batch_inputs, samples))

    def encode(self, images: Tensor, samples: SampleList | None = None) -> Encoding:
        with self.autocast(images):
            stages = self._stages(images, samples)
            pyramid = self.neck(stages)
            return Encoding(images, stages, pyramid, self.attend(pyramid), self.sharpened(pyramid))

    def sharpened(self, pyramid: Pyramid) -> Pyramid | None:
        head = self.outline_head
        return head.sharpened(pyramid) if head and self.test_cfg.refine else None

    def budget(self) -> Budget:
        return Budget.of(self.test_cfg, self.window_head.second_looks)

    def decode(self, encoding: Encoding, budget: Budget) -> WindowMasks:
        """Every mask that the budget pays for, before any suppression."""
        images, batch = encoding.images, encoding.pyramid.batch
        with self.autocast(images):
            growth = self.test_cfg.window_growth
            masks = self.propose(encoding.pyramid, encoding.attention, budget, growth)
            if self.whole_head is not None:
                masks = WindowMasks.join([masks, self.whole_head(encoding.stages)], batch)
            return masks

    def describe(self, encoding: Encoding, masks: WindowMasks) -> MaskFeatures:
        return pool_features(encoding.images, encoding.stages, encoding.pyramid, masks)

    def outputs(
        self,
        encoding: Encoding,
        masks: WindowMasks,
        outlines: int,
        classifier: Classifier | None = None,
    ) -> dict[str, Tensor]:
        """The fields of `Outputs` for a batch, with so many outline fields an image."""
        tensors, batch = {}, encoding.pyramid.batch
        if classifier := classifier or self.classifier:
            scores, labels = classifier(self.describe(encoding, masks))
            tensors = {"labels": labels.view(batch, -1), "attention": masks.scores.view(batch, -1)}
            masks = WindowMasks.over(masks, scores, masks.logits)
        tensors = mask_outputs(masks, batch) | tensors
        if encoding.sharp is None:
            return tensors
        with self.autocast(encoding.images):
            return tensors | outline_outputs(self.outline_head, encoding.sharp, masks, outlines)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> Any:
        encoding, budget = self.encode(batch_inputs), self.budget()
        return self.outputs(encoding, self.decode(encoding, budget), budget.outlines)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """`max_per_img` cuts each result. Closer views are made of the input's own pixels."""
        jobs, top = self.start(batch_inputs, batch_data_samples), self.test_cfg.max_per_img
        zoom = Zoom(PipelineViewer(self, is_plain=True), self.test_cfg.zoom, top=top)
        for image, sample, job in zip(batch_inputs, batch_data_samples, jobs, strict=True):
            frame = Frame.unpadded(sample.metainfo)
            size = frame.photo if rescale else frame.input
            if self.test_cfg.zoom:
                found = zoom(
                    working_pixels(self.data_preprocessor, image, sample, frame), job, size
                )
            else:
                found = job().best(size, top)
            forget_pixels(sample).pred_instances = as_instances(found)
        return batch_data_samples

    @torch.no_grad()
    def start(
        self,
        images: Tensor,
        samples: SampleList,
        budget: Budget | None = None,
        encoded: Encoding | None = None,
        classifier: Classifier | None = None,
    ) -> list[Job]:
        """Run the network. Each image's host work is returned, and may run on any thread.

        Args:
            budget: In place of the model's own, as is the `classifier`.
            encoded: The encoding of these images, if they have one size and it is at hand.
        """
        jobs, budget = {}, budget or self.budget()
        for index, group in by_padded_size(images, samples):
            own = [samples[n] for n in index]
            refiner = self.refiner(group, own)
            encoding = encoded or self.encode(group, own)
            masks = self.decode(encoding, budget)
            tensors = self.outputs(encoding, masks, budget.outlines, classifier)
            outputs = Outputs.of_batch(download(tensors), encoding.pyramid.fine_stride)
            for k, n in enumerate(index):
                refine = refiner and partial(refiner, encoding.pyramid, k)
                frame = Frame.unpadded(samples[n].metainfo)
                jobs[n] = partial(outputs[k].candidates, frame, self.test_cfg, refine)
        return [jobs[n] for n in range(len(samples))]

    def refiner(self, images: Tensor, samples: SampleList) -> Callable[..., Any] | None:
        """A `Refine` that first takes the pyramid and the image's position; or None."""
        return None

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        objects = self.objects(batch_data_samples)
        with self.autocast(batch_inputs):
            stages = self._stages(batch_inputs, batch_data_samples)
            pyramid, count = self.neck(stages), self.train_cfg.windows
            losses, positives = self.proposal_loss(pyramid, self.attend(pyramid), objects, count)
            if self.whole_head is not None:
                of_wholes, on_objects = self.whole_head.loss(stages, objects)
                losses |= of_wholes
                if self.outline_head is not None:
                    positives = positives.joined(on_objects())
            return losses | outline_loss(self.outline_head, pyramid, positives, objects)[0]

    def objects(self, samples: SampleList) -> list[Objects]:
        if not all("masks" in sample.gt_instances for sample in samples):
            raise InputError("training needs masks: load them with LoadObjects or with_mask=True")
        return [objects_of(sample) for sample in samples]

    def autocast(self, inputs: Tensor) -> AbstractContextManager:
        kind, dtype = inputs.device.type, fast_dtype(inputs.device)
        if self.mixed_precision and dtype == torch.bfloat16:
            return torch.autocast(kind, dtype)
        return nullcontext()

    def _stages(self, images: Tensor, samples: SampleList | None) -> Sequence[Tensor]:
        if not isinstance(self.backbone, FrozenBackbone):
            return self.backbone(images)
        if samples is None:
            stages = self.backbone.forward_mixed(images)
        else:
            stages = self.backbone.forward_samples(images, samples)
        return stages if self.mixed_precision else [item.to(images.dtype) for item in stages]
