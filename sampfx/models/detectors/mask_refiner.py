"""A model that sharpens masks from anywhere, and leaves alone those that it cannot improve."""

from dataclasses import asdict, replace
from typing import Any

import mmcv
import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor

from sampfx.datasets.coarsening import coarsen
from sampfx.errors import InputError
from sampfx.inference.refining import Guards, refine_masks
from sampfx.models.detectors.attention_mask import View
from sampfx.models.detectors.superpixel_attention_mask import SuperpixelAttentionMask
from sampfx.structures.frame import Frame
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import CoarseMasks, Objects, Pyramid


@MODELS.register_module()
class MaskRefiner(SuperpixelAttentionMask):
    """The given masks take the SOAM's place: a `PromptedWindowHead` redraws each in its window,
    and the refinement head fits the result to superpixels.

    Args:
        coarse_only: Train everything but the refinement head, which needs no superpixels.
        kwargs: Those of `SuperpixelAttentionMask`. `train_cfg` has the `masks` that are drawn from
            an image, and the `model_label_weight` of a teacher's object in that draw. `test_cfg`
            has the `input_size`, a longer side; `refine`, to use superpixels; and the `Guards`.
    """

    TRAIN_DEFAULTS = {"masks": 12, "model_labelled_class": None, "model_label_weight": 0.3}
    TEST_DEFAULTS = {"input_size": 640, "refine": True, **asdict(Guards())}

    def __init__(self, coarse_only: bool = False, **kwargs: Any) -> None:
        super().__init__(soam_head=None, **kwargs)
        self.coarse_only = coarse_only
        self.refinement_head.requires_grad_(not coarse_only)

    def predict(self, *args: Any, **kwargs: Any) -> list[DetDataSample]:
        raise InputError("a refiner finds no objects itself: give it masks with `sampfx refine`")

    @torch.no_grad()
    def refine(self, rgb: np.ndarray, masks: CompactMasks) -> CompactMasks:
        """Refine the masks of an (H, W, 3) uint8 image, as `refine_masks` describes."""

        def redraw(tile: np.ndarray, given: CompactMasks) -> tuple[CompactMasks, np.ndarray]:
            return self.refine_view(self.view_of(tile), given)

        guards = Guards(**{name: self.test_cfg[name] for name in asdict(Guards())})
        return refine_masks(rgb, masks, redraw, self.test_cfg.input_size, guards)

    def refine_view(self, view: View, masks: CompactMasks) -> tuple[CompactMasks, np.ndarray]:
        """Every mask of the view's photograph redrawn, and the (N,) IoU that each should gain."""
        frame, given = view.frame, masks.resize(*view.frame.input)
        with self._autocast(view.image):
            pyramid = self.extract_feat(view.image)
            coarse = self.window_head.correct(pyramid, given)[0]
            if self.test_cfg.refine:
                evidence = self.evidence(view, pyramid)
                refined = self.refinement_head.predict(evidence, self.on_superpixels(view, coarse))
            else:
                refined = replace(coarse, boxes=frame.scale(coarse.boxes, frame.work))
                refined = refined.paste(frame.work)
        return refined.resize(*frame.photo), coarse.scores.cpu().numpy()

    def view_of(self, rgb: np.ndarray) -> View:
        """An image as the network takes it."""
        size = self.test_cfg.input_size
        # Bilinear as in training, unless that would skip pixels.
        method = "area" if max(rgb.shape[:2]) > 1.5 * size else "bilinear"
        bgr = mmcv.imrescale(mmcv.rgb2bgr(rgb), (size, size), interpolation=method)
        factors = bgr.shape[1] / rgb.shape[1], bgr.shape[0] / rgb.shape[0]
        shapes = {"img_shape": bgr.shape[:2], "ori_shape": rgb.shape[:2], "scale_factor": factors}
        image = self.data_preprocessor({"inputs": [torch.from_numpy(bgr).permute(2, 0, 1)]})
        return View(image["inputs"], DetDataSample(metainfo=shapes), Frame.of(shapes))

    def _image_loss(
        self, view: View, pyramid: Pyramid, objects: Objects
    ) -> tuple[dict[str, Tensor], CoarseMasks, Tensor]:
        random = np.random.default_rng(np.random.randint(2**31))  # which the runner has seeded
        owners = self._draw(objects, random)
        given = coarsen(objects.masks[owners], random)
        coarse, shares = self.window_head.correct(pyramid, given)
        index = torch.from_numpy(owners).to(shares.device)
        losses: dict[str, Tensor] = {}
        if not self.refinement_only:
            truth = objects.shares(index, coarse.boxes, shares.shape[-1])
            losses |= self.window_head.correction_loss(coarse, shares, truth)
        if not self.coarse_only:
            evidence, masks = self.evidence(view, pyramid), objects.masks.resize(*view.frame.work)
            on_maps = self.on_superpixels(view, coarse)
            losses |= self.refinement_head.loss(evidence, on_maps, masks, owners)
        return losses, coarse, index

    def _draw(self, objects: Objects, random: np.random.Generator) -> np.ndarray:
        """Objects to spoil, some several times. The labels of small ones are mostly noise."""
        if not len(objects):
            return np.zeros(0, np.int64)
        chances = np.minimum(objects.masks.areas, 64**2) ** 0.75
        chances[objects.model_labelled.cpu().numpy()] *= self.train_cfg.model_label_weight
        count = min(self.train_cfg.masks, 4 * len(objects))
        return random.choice(len(objects), count, p=chances / chances.sum())
