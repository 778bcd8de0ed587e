"""The teacher's answers to points and boxes, as masks of the photograph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sampfx.models.backbones.sam2_decoder import STRIDE, Decoder
from sampfx.ops.boxes import box_iou
from sampfx.structures.masks import CompactMasks

WHOLE_FROM = 200  # pixels of the input. A longer box sees the whole view.


@dataclass(frozen=True)
class View:
    """The encoder's maps of a photograph, and the input's pixels for each of the photograph's."""

    maps: tuple[Tensor, ...]
    photo: tuple[int, int]
    scale: np.ndarray  # (4,), for xyxy


@dataclass(frozen=True)
class Answers:
    """N masks with (N,) scores: the IoU that SAM expects, times the mask's stability."""

    masks: CompactMasks
    scores: np.ndarray

    def __getitem__(self, index: np.ndarray) -> "Answers":
        return Answers(self.masks[index], self.scores[index])

    @classmethod
    def cat(cls, parts: list["Answers"], photo: tuple[int, int]) -> "Answers":
        masks = CompactMasks.cat([CompactMasks.empty(*photo), *(part.masks for part in parts)])
        return cls(masks, np.concatenate([np.zeros(0), *(part.scores for part in parts)]))

    def distinct(self, max_overlap: float, limit: int | None = None) -> "Answers":
        return self[self.masks.nms(self.scores, max_overlap, limit)]


def at_points(
    decoder: Decoder, view: View, points: np.ndarray, side: int, min_score: float
) -> Answers:
    """The three granularities at (N, 2) points, less those that their crop of `side` cuts off."""
    prompts = torch.tensor(points * view.scale[:2], dtype=torch.float32)
    crops, logits, ious = decoder(view.maps, prompts.to(view.maps[0].device), side)
    crops, logits = crops.repeat_interleave(3, 0), logits[:, 1:].flatten(0, 1)
    likely = ious[:, 1:].flatten() > min_score
    crops, logits, ious = crops[likely], logits[likely].float(), ious[:, 1:].flatten()[likely]
    edges = logits[:, :, 0], logits[:, 0], logits[:, :, -1], logits[:, -1]
    width, height = (STRIDE * length for length in view.maps[2].shape[:1:-1])
    inner = crops != crops.new_tensor([0, 0, width, height])
    cut = (torch.stack([edge.amax(1) > 0 for edge in edges], 1) & inner).any(1)
    scores = ious * _stability(logits)
    good = ~cut & (scores > min_score)
    return Answers(_paste(view, logits[good], crops[good]), scores[good].cpu().numpy())


def in_boxes(decoder: Decoder, view: View, boxes: np.ndarray) -> CompactMasks:
    """For each (N, 4) box, the one of SAM's four masks that fills it and that SAM trusts most."""
    parts, order = [CompactMasks.empty(*view.photo)], [np.zeros(0, int)]
    for index, crops, logits, ious in decoder.in_boxes(view.maps, boxes * view.scale, WHOLE_FROM):
        logits = logits.flatten(0, 1).float()
        masks = _paste(view, logits, crops.repeat_interleave(4, 0))
        fits = box_iou(masks.boxes.reshape(-1, 4, 4), boxes[index, None])
        trust = (ious.flatten() * _stability(logits)).view(-1, 4).cpu().numpy()
        parts.append(masks[4 * np.arange(len(index)) + (2 * fits + trust).argmax(1)])
        order.append(index)
    return CompactMasks.cat(parts)[np.concatenate(order).argsort()]


def _stability(logits: Tensor) -> Tensor:
    cells = logits.cpu().numpy()
    sure, possible = (np.count_nonzero(cells > level, (1, 2)) for level in (1, -1))
    return logits.new_tensor(sure / np.maximum(possible, 1))


def _paste(view: View, logits: Tensor, crops: Tensor) -> CompactMasks:
    windows = crops.cpu().numpy() / view.scale
    return CompactMasks.paste(logits.cpu().numpy(), windows, *view.photo).despeckled(0.02, 1)
