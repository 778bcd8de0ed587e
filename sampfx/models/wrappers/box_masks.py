"""Masks for another model's boxes."""

from functools import partial

import numpy as np
from mmdet.utils import get_test_pipeline_cfg

from sampfx.inference.prompts.photo import EncodedPhoto
from sampfx.inference.prompts.prompts import cut_to
from sampfx.models.serving.prompting import EncodedView, promptable
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.models.wrappers.trained_model import TrainedModel
from sampfx.ops.boxes import sides
from sampfx.structures.masks import CompactMasks


class BoxMasks(TrainedModel):
    """Outlines the object in each of a detector's boxes, with a trained sampfx model.

    Args:
        config: The model's config file. The default is sampfx-tiny.
        checkpoint: Its weights.
        test_cfg: Fields that replace those of the model's own `test_cfg`.
        decoder_score: A box with at least this score is outlined by SAM's decoder. The others are
            outlined by the window head, which is over ten times as fast and a little less precise.
    """

    def __init__(
        self,
        config: str = "sampfx::sampfx/sampfx-tiny.py",
        checkpoint: str = "sampfx://sampfx-tiny",
        test_cfg: dict | None = None,
        decoder_score: float = 0.3,
    ) -> None:
        super().__init__(config, checkpoint, test_cfg)
        self.decoder_score = decoder_score
        self.viewer = PipelineViewer(self.model, get_test_pipeline_cfg(self.config))

    def forward(self, rgb: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> CompactMasks:
        """A mask for each of (N, 4) xyxy boxes in an (H, W, 3) image; empty if it has no area."""
        photo = EncodedPhoto(self.viewer, partial(EncodedView, promptable(self.model)), rgb)
        # Many detectors give one box under several labels.
        boxes, which = np.unique(cut_to(boxes, photo.size), axis=0, return_inverse=True)
        sure = np.bincount(which, scores >= self.decoder_score, len(boxes)) > 0
        sound = (sides(boxes) > 0).all(1)
        masks = CompactMasks.from_dense(np.zeros((1, *photo.size), bool))
        places = np.zeros(len(boxes), np.int64)
        for chosen, quickly in ((sound & sure, False), (sound & ~sure, True)):
            places[chosen] = len(masks) + np.arange(chosen.sum())
            masks = CompactMasks.cat([masks, photo.outline(boxes[chosen], quickly)])
        return masks[places[which]]
