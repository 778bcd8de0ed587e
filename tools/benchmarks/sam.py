"""SAM 2.1-tiny as its own predictor runs it: on the photograph squashed to 1024 x 1024."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor

import sampfx.plugin  # noqa: F401
from sampfx.inference.prompts.queries import BOTTOM_RIGHT, CANVAS, TOP_LEFT, Query
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.structures.masks import CompactMasks

SAM = {"repo": "facebook/sam2.1-hiera-tiny", "revision": "de431c4043854a71d8101e17995dfe596bf101a5"}
MEAN, STD = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])
CORNERS = np.array([TOP_LEFT, BOTTOM_RIGHT])
# A mask is stable if it keeps this share of its area between two logits so far from 0.
MIN_STABILITY, STABILITY_LOGIT = 0.98, 0.05


class Sam:
    def __init__(self, device: torch.device) -> None:
        encoder = {"type": "mmdet.FrozenBackbone", "backbone": {"type": "mmdet.SAM2Encoder", **SAM}}
        self.encoder, self.device = MODELS.build(encoder).to(device).eval(), device
        self.decoder = Decoder(**SAM, device=device)

    def __call__(self, rgb: np.ndarray, boxes: np.ndarray) -> CompactMasks:
        self.encode(rgb)
        return self.paste(single_masks(*self.decode(boxes.reshape(-1, 2, 2), CORNERS)))

    def encode(self, rgb: np.ndarray) -> None:
        pixels = torch.from_numpy((cv2.resize(rgb, (CANVAS, CANVAS)) - MEAN) / STD)
        self.maps, self.size = (
            self.encoder(pixels.permute(2, 0, 1)[None].to(self.device)),
            rgb.shape,
        )

    @torch.no_grad()
    def decode(
        self, points: np.ndarray, kinds: np.ndarray, earlier: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor]:
        """All four answers to (N, T, 2) points in the pixels of the encoded photograph."""
        query = Query.of(points * CANVAS / self.size[1::-1], kinds, self.maps[2].shape[2:], None)
        return self.decoder(
            self.maps, query if earlier is None else replace(query, earlier=earlier)
        )

    def paste(self, logits: np.ndarray) -> CompactMasks:
        height, width = self.size[:2]
        return CompactMasks.paste(logits, [[0, 0, width, height]] * len(logits), height, width)


def single_masks(logits: Tensor, ious: Tensor, of_three: bool = False) -> np.ndarray:
    """Of each prompt's four answers the first, or the best other if that is unstable, as in SAM.

    Args:
        of_three: Always take the best other, as SAM's authors advise for a single click.
    """
    inner, outer = ((logits[:, 0] > sign * STABILITY_LOGIT).sum((1, 2)) for sign in (1, -1))
    is_stable = (inner >= MIN_STABILITY * outer) & (not of_three)
    chosen = torch.where(is_stable, 0, 1 + ious[:, 1:].argmax(1))
    return logits[torch.arange(len(chosen), device=chosen.device), chosen].float().cpu().numpy()
