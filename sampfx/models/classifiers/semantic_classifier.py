"""The classifier of an adapted model: a `ProposalClassifier` that also reads a second encoder.

Shapes: N masks of M x M cells, in (B, 3, H, W) images.
"""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor

from sampfx.models.backbones.frozen import FrozenBackbone
from sampfx.models.classifiers.mask_features import CONTEXT_STAGE, MaskFeatures, pool_map
from sampfx.structures.windows import WindowMasks


class _SecondEncoder(FrozenBackbone):
    """Computes in the type of its input, so that it follows the detector's own backbone."""

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self._maps(images, [None] * images.shape[0])

    def _dtype(self, images: Tensor) -> torch.dtype:
        return images.dtype


@MODELS.register_module()
class SemanticClassifier(BaseModule):
    """Judges masks by the detector's deep features and by those of a frozen `encoder`.

    A mask that its window has cut scores 0. It may look just like a wanted object, but it ends in a
    straight line, and another window nearly always holds that object whole.

    Args:
        encoder: A pretrained backbone. Its weights are not saved with the model.
        head: A `ProposalClassifier`, for the features that `describe` gives.
        keeps_scores: Take only the labels from the head, and the network's object scores.
    """

    def __init__(
        self,
        encoder: dict,
        head: dict | None = None,
        keeps_scores: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.encoder, self.keeps_scores = _SecondEncoder(encoder), keeps_scores
        self.encoder_config, self.head = dict(encoder), MODELS.build(head) if head else None

    def config(self) -> dict[str, Any]:
        """That of this classifier as it is now, with the head that has been fitted for it."""
        assert self.head is not None
        fields = {"encoder": self.encoder_config, "keeps_scores": self.keeps_scores}
        return {"type": type(self).__name__, "head": self.head.config(), **fields}

    def forward(self, features: MaskFeatures) -> tuple[Tensor, Tensor]:
        """(N,) scores and labels."""
        assert features.source is not None and self.head is not None
        images, masks = features.source.images, features.source.masks
        scores, labels = self.head(self.describe(features))
        if self.keeps_scores:
            wholes = masks.scores if masks.object_scores is None else masks.object_scores
            scores = (wholes * masks.scores).clamp(min=0).sqrt()
        return scores.masked_fill(cut_by_window(images, masks), 0), labels

    def describe(self, features: MaskFeatures) -> MaskFeatures:
        """The deep stages and the pyramid, and as many blocks of the encoder's last map.

        The fine stages and the surroundings say more about the photograph than about the object.
        """
        source = features.source
        assert source is not None
        coarse = self.encoder(source.images.to(source.dtype))[-1]
        own = pool_map(source.images, coarse, source.masks)
        widths = [*map(int, features.widths)]
        first = min(CONTEXT_STAGE, len(widths) - 3)
        deep, kept = features.appearance[:, sum(widths[:first]) : -widths[-1]], widths[first:-1]
        added = [(int(own.shape[1]) + n) // len(kept) for n in range(len(kept))]
        return MaskFeatures(torch.cat([deep, own], 1), features.measures, kept + added)


def cut_by_window(images: Tensor, masks: WindowMasks) -> Tensor:
    """(N,) whether a mask reaches an edge of its window, with the photograph going on beyond it."""
    # The preprocessor pads with zeros, which no pixel has in all channels once it is normalised.
    is_shown = (images != 0).float().amax(1)
    extents = torch.stack([is_shown[:, 0].sum(1), is_shown[:, :, 0].sum(1)], 1)[masks.images]
    room = torch.cat([masks.boxes[:, :2], extents - masks.boxes[:, 2:]], 1)
    logits = masks.logits
    rims = logits[:, :, 0], logits[:, 0], logits[:, :, -1], logits[:, -1]
    reached = torch.stack([rim.amax(1) for rim in rims], 1) > 0
    return (reached & (room >= 1)).float().amax(1) > 0
