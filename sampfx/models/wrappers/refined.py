"""Better masks for any mmdet model that predicts masks, and masks for one that predicts boxes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor

from sampfx.datasets.lazy_masks import LazyMasks, as_compact
from sampfx.errors import InputError
from sampfx.models.device.network_input import network_pixels
from sampfx.models.device.precision import predicting
from sampfx.models.refinement.joint import Picture
from sampfx.models.wrappers.base import DetectorWrapper, unwrapped
from sampfx.models.wrappers.box_masks import BoxMasks
from sampfx.models.wrappers.trained_model import TrainedModel, evaluating
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks


@MODELS.register_module()
class FrozenRefiner(TrainedModel):
    """A trained `MaskRefiner` inside a `RefinedDetector`. It is frozen, and has its own backbone.

    Args:
        config: The refiner's config file. The default is the refiner that comes with sampfx.
        checkpoint: Its weights.
        test_cfg: Fields that replace those of the refiner's own `test_cfg`.
    """

    def __init__(
        self,
        config: str = "sampfx::mixing/sampfx-refiner.py",
        checkpoint: str = "sampfx://sampfx-refiner",
        test_cfg: dict | None = None,
    ) -> None:
        super().__init__(config, checkpoint, test_cfg)
        if not hasattr(self.model, "refine"):
            raise InputError(f"{config} is not the config of a MaskRefiner")

    def refine(self, picture: Picture, masks: CompactMasks) -> CompactMasks:
        return self.model.refine(picture.rgb, masks)


@MODELS.register_module()
class RefinedDetector(DetectorWrapper):
    """Wraps any mmdet detector, and refines its masks. A detector without masks gets some.

    Labels, scores, boxes and their order stay as they are.

    Args:
        detector: The `type` of the detector, or a config if it is another wrapper.
        refinement: The config of a `FrozenRefiner`, which is the default, or of a
            `JointRefinement`.
        box_masks: The arguments of `BoxMasks`, which outlines the boxes of a detector without
            masks.
        fields: The rest of the detector's config.
    """

    def __init__(
        self,
        detector: str | dict,
        refinement: dict | None = None,
        box_masks: dict | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(detector, **fields)
        self._box_masks_cfg = box_masks or {}
        self._box_masks: BoxMasks | None = None
        self.refinement = MODELS.build({"type": "mmdet.FrozenRefiner", **(refinement or {})})
        if isinstance(self.refinement, FrozenRefiner):
            # The default bound protects exact labels, which a detector's masks are not.
            settings = self.refinement.config.model.get("test_cfg") or {}
            self.refinement.model.test_cfg.max_change = settings.get("max_change", 1.0)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        if not hasattr(self.refinement, "loss"):
            return super().loss(batch_inputs, batch_data_samples)
        if not all("masks" in sample.gt_instances for sample in batch_data_samples):
            raise InputError("training the refinement needs masks: load them with with_mask=True")
        with self._sharing_features(batch_inputs) as maps:
            # First, because some heads change the labels in place.
            truths = [as_compact(sample.gt_instances.masks) for sample in batch_data_samples]
            losses = super().loss(batch_inputs, batch_data_samples)
            # In float32: mmdet cannot paste masks into boxes that autocast has rounded.
            unwrapped(self).extract_feat = lambda _: [item.float() for item in maps]
            with predicting(batch_inputs.device), evaluating(self):
                found = super().predict(batch_inputs, [*map(_as_photo, batch_data_samples)])
        parts = []
        for n, (sample, truth) in enumerate(zip(batch_data_samples, truths, strict=True)):
            frame = Frame.of(sample.metainfo)
            predicted, truth = (
                _cut(masks, frame.input).resize(*frame.work) for masks in (_masks(found[n]), truth)
            )
            picture = self._picture(batch_inputs, maps, n, sample, frame)
            parts.append(self.refinement.loss(picture, predicted, truth))
        return losses | {name: sum(part[name] for part in parts) / len(parts) for name in parts[0]}

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        with self._sharing_features(batch_inputs) as maps:
            samples = super().predict(batch_inputs, batch_data_samples, rescale=rescale)
        for n, sample in enumerate(samples):
            if "masks" not in sample.pred_instances:
                self._add_masks(batch_inputs[n], sample, rescale)
                continue
            if not len(sample.pred_instances):
                continue
            frame, masks = Frame.unpadded(sample.metainfo), _masks(sample)
            given = _cut(masks, frame.photo if rescale else frame.input)
            refined = self.refinement.refine(
                self._picture(batch_inputs, maps, n, sample, frame), given
            )
            refined, original = (
                _cut(refined, (masks.height, masks.width)),
                sample.pred_instances.masks,
            )
            if isinstance(original, Tensor):
                sample.pred_instances.masks = torch.from_numpy(refined.to_dense()).to(original)
            else:
                sample.pred_instances.masks = LazyMasks(refined)
        return samples

    def _add_masks(self, image: Tensor, sample: DetDataSample, rescale: bool) -> None:
        frame, found = Frame.unpadded(sample.metainfo), sample.pred_instances
        size = frame.photo if rescale else frame.input
        masks = CompactMasks.empty(*size)
        if len(found):
            # Built only now, since nothing else tells for every detector that it lacks masks.
            if self._box_masks is None:
                self._box_masks = BoxMasks(**self._box_masks_cfg).to(image.device)
            boxes = get_box_tensor(found.bboxes).float().cpu().numpy()
            rgb = network_pixels(image, frame, self.data_preprocessor)
            boxes = boxes / frame.factors(size) * frame.factors(frame.work)
            masks = self._box_masks(rgb, boxes, found.scores.float().cpu().numpy())
        found.masks = torch.from_numpy(masks.resize(*size).to_dense()).to(image.device)

    @contextmanager
    def _sharing_features(self, batch_inputs: Tensor) -> Iterator[Any]:
        """Run the backbone once for the detector and a joint refinement. Others get None."""
        if not hasattr(self.refinement, "loss"):
            yield None
            return
        detector, maps = unwrapped(self), self.extract_feat(batch_inputs)
        if not isinstance(maps, Sequence):
            raise InputError("JointRefinement needs a list of maps from the model's extract_feat")
        detector.extract_feat = lambda _: maps  # mmdet's `loss` and `predict` take no features
        try:
            yield maps
        finally:
            del detector.extract_feat

    def _picture(
        self, images: Tensor, maps: Any, n: int, sample: DetDataSample, frame: Frame
    ) -> Picture:
        features = images[n] if maps is None else maps[0][n]
        stride = round(images.shape[-1] / features.shape[-1])
        height, width = np.divide(frame.work, frame.input) * stride
        rgb = network_pixels(images[n], frame, self.data_preprocessor)
        return Picture(rgb, features.permute(1, 2, 0), (height, width), sample.metainfo)


def _masks(sample: DetDataSample) -> CompactMasks:
    if not len(sample.pred_instances):
        return CompactMasks.empty(*sample.ori_shape[:2])
    if "masks" not in sample.pred_instances:
        raise InputError("JointRefinement needs a model that predicts masks")
    return as_compact(sample.pred_instances.masks)


def _cut(masks: CompactMasks, size: tuple[int, int]) -> CompactMasks:
    """Drop or add padding, of which detectors leave more or less on their masks."""
    return masks.crop((0, 0, size[1], size[0]))


def _as_photo(sample: DetDataSample) -> DetDataSample:
    """A training image as if it were the photograph, whatever has cropped or mixed it."""
    plain = {"ori_shape": sample.img_shape, "scale_factor": (1.0, 1.0)}
    return DetDataSample(metainfo=sample.metainfo | plain)
