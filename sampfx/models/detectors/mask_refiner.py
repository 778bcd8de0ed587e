"""A model that sharpens masks from anywhere, and leaves alone those that it cannot improve."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import mmcv
import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from torch import Tensor

from sampfx.datasets.coarsening import coarsen
from sampfx.errors import InputError
from sampfx.inference.outputs import Outputs
from sampfx.inference.refining import Guards, refine_masks
from sampfx.models.detectors.proposal_stage import mask_outputs
from sampfx.models.detectors.superpixel_attention_mask import SuperpixelAttentionMask
from sampfx.models.device.transfers import download, upload
from sampfx.models.window_heads.base import Positives
from sampfx.models.window_heads.prompted_head import mask_windows
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import Pyramid


@MODELS.register_module()
class MaskRefiner(SuperpixelAttentionMask):
    """The model behind `sampfx refine`, which improves masks from any source.

    It has no SOAM, because the given masks say where the windows are. A `PromptedWindowHead`
    redraws each mask in its window. The refinement head then fits the result to superpixels.

    Args:
        coarse_only: Train everything except the refinement head. That needs no superpixels.
        kwargs: The arguments of `SuperpixelAttentionMask`, with other settings. In `train_cfg`,
            `masks` is how many objects are sampled from an image, and `model_label_weight` is the
            relative chance of a model-labelled one. In `test_cfg`, `input_size` is the longer side
            at which the photograph is seen, and `refine=False` skips the superpixels. The fields of
            `Guards` go there too, and decide when a mask is left unchanged.
    """

    TRAIN_DEFAULTS = {"masks": 12, "model_label_weight": 0.3}
    TEST_DEFAULTS = {"input_size": 640, "refine": True, **asdict(Guards())}

    def __init__(self, coarse_only: bool = False, **kwargs: Any) -> None:
        super().__init__(soam_head=None, **kwargs)
        self.coarse_only = coarse_only
        self.refinement_head.requires_grad_(not coarse_only)

    def start(self, *args: Any, **kwargs: Any) -> Any:
        raise InputError("a refiner finds no objects itself: give it masks with `sampfx refine`")

    @torch.no_grad()
    def refine(self, rgb: np.ndarray, masks: CompactMasks) -> CompactMasks:
        """Refine the masks of an (H, W, 3) uint8 image, as `refine_masks` describes."""
        guards = Guards(**{name: self.test_cfg[name] for name in asdict(Guards())})
        return refine_masks(rgb, masks, self.redraw, self.test_cfg.input_size, guards)

    def redraw(self, rgb: np.ndarray, masks: CompactMasks) -> tuple[CompactMasks, np.ndarray]:
        """Every mask of an image drawn anew, and the (N,) IoU that each should gain."""
        images, samples = self.batch_of(rgb)
        frame, refine = Frame.of(samples[0].metainfo), self.refiner(images, samples)
        with self.autocast(images):
            pyramid = self.extract_feat(images)
            found = self._correct(pyramid, [masks.resize(*frame.input)], np.arange(len(masks)))[0]
        (outputs,) = Outputs.of_batch(download(mask_outputs(found.masks, 1)), pyramid.fine_stride)
        soft = outputs.coarse()
        if refine is None:
            return soft.scaled(frame.factors(frame.photo)).paste(frame.photo), outputs.scores
        chosen, refined = refine(pyramid, 0, soft)
        order = np.arange(len(masks))
        order[chosen] = len(masks) + np.arange(len(chosen))
        return CompactMasks.cat([masks, refined.resize(*frame.photo)])[order], outputs.scores

    def batch_of(self, rgb: np.ndarray) -> tuple[Tensor, SampleList]:
        """An image as the network takes it."""
        size = self.test_cfg.input_size
        # Bilinear as in training, unless that would skip pixels.
        method = "area" if max(rgb.shape[:2]) > 1.5 * size else "bilinear"
        bgr = mmcv.imrescale(mmcv.rgb2bgr(rgb), (size, size), interpolation=method)
        factors = bgr.shape[1] / rgb.shape[1], bgr.shape[0] / rgb.shape[0]
        shapes = {"img_shape": bgr.shape[:2], "ori_shape": rgb.shape[:2], "scale_factor": factors}
        inputs, samples = [torch.from_numpy(bgr).permute(2, 0, 1)], [DetDataSample(metainfo=shapes)]
        batch = self.data_preprocessor({"inputs": inputs, "data_samples": samples})
        return batch["inputs"], batch["data_samples"]

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict:
        objects = self.objects(batch_data_samples)
        frames = [Frame.of(sample.metainfo) for sample in batch_data_samples]
        stacks = (
            None
            if self.coarse_only
            else self.start_superpixels(batch_inputs, batch_data_samples, frames)
        )
        random = np.random.default_rng(np.random.randint(2**31))  # which the runner has seeded
        drawn = [self._draw(own, random) for own in objects]
        given = [
            coarsen(own.masks[index], random) for own, index in zip(objects, drawn, strict=True)
        ]
        with self.autocast(batch_inputs):
            pyramid, losses = self.extract_feat(batch_inputs, batch_data_samples), {}
            found, shares = self._correct(pyramid, given, np.concatenate(drawn))
            if not self.refinement_only:
                truth = upload(found.samples.shares(objects, shares.shape[-1]), shares)
                losses = self.window_head.correction_loss(found.masks, shares, truth)
            return losses | (
                self.refinement_loss(pyramid, found, objects, frames, stacks) if stacks else {}
            )

    def _correct(
        self, pyramid: Pyramid, given: Sequence[CompactMasks], gt_indices: np.ndarray
    ) -> tuple[Positives, Tensor]:
        """The head's masks for those of each image, and the latter's shares of the windows."""
        parts = zip(*(mask_windows(own, self.window_head.mask_size) for own in given), strict=True)
        boxes, shares = map(np.concatenate, parts)
        samples = Samples.of(
            boxes, gt_indices, images=np.arange(len(given)).repeat([*map(len, given)])
        )
        windows, covered = (
            self.window_head.windows_of(samples, pyramid.fine)[0],
            upload(shares, pyramid.fine),
        )
        return Positives(self.window_head.correct(pyramid, windows, covered), samples), covered

    def _draw(self, objects: Objects, random: np.random.Generator) -> np.ndarray:
        """Objects to degrade, some several times. The labels of small ones are mostly noise."""
        if not len(objects):
            return np.zeros(0, np.int64)
        chances = np.minimum(objects.areas, 64**2) ** 0.75
        chances[objects.grades["model_labelled"]] *= self.train_cfg.model_label_weight
        count = min(self.train_cfg.masks, 4 * len(objects))
        return random.choice(len(objects), count, p=chances / chances.sum())
