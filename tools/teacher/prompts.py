"""The teacher's answers to points and boxes, as masks of the photograph."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import nms

from sampfx.inference.prompts.queries import ON, STRIDE, Query, box_queries
from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.models.device.transfers import upload
from sampfx.ops.boxes import box_iou
from sampfx.ops.window_sampling import constant
from sampfx.structures.masks import CompactMasks

WHOLE_FROM = 200  # pixels of the input. A longer box sees the whole view.
CELL = 4  # pixels of the input
SAME_BOX = 0.92  # IoU


@dataclass(frozen=True)
class View:
    """The encoder's maps of a photograph, and the input's pixels for each of the photograph's."""

    maps: tuple[Tensor, ...]
    photo: tuple[int, int]
    scale: np.ndarray  # (4,), for xyxy

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of SAM's tokens."""
        return self.maps[2].shape[2:]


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
    query = Query.of(points[:, None] * view.scale[:2], np.array(ON), view.grid, side)
    logits, ious = decoder(view.maps, query)
    crops, logits = (
        upload(np.float32(query.windows.repeat(3, 0)), ious),
        logits[:, 1:].flatten(0, 1),
    )
    scores, boxes = ious[:, 1:].flatten() * _stability(logits), _boxes(logits > 0)
    size = constant(view.grid[::-1], crops) * STRIDE
    boxes = boxes * CELL + crops[:, :2].repeat(1, 2)
    cut = ((boxes == crops) & (crops != F.pad(size, (2, 0)))).any(1)
    # Most points repeat an answer, and those need not travel to the host.
    good = (~cut & (scores > min_score)).nonzero()[:, 0]
    good = good[nms(boxes[good], scores[good], SAME_BOX)]
    return Answers(
        _paste(view, logits[good], crops[good].cpu().numpy()), scores[good].cpu().numpy()
    )


def in_boxes(decoder: Decoder, view: View, boxes: np.ndarray) -> CompactMasks:
    """For each (N, 4) box, the one of SAM's four masks that fills it and that SAM trusts most."""
    parts, order = [CompactMasks.empty(*view.photo)], [np.zeros(0, int)]
    for index, query in box_queries(boxes * view.scale, view.grid, WHOLE_FROM):
        logits, ious = decoder(view.maps, query)
        logits = logits.flatten(0, 1).float()
        masks = _paste(view, logits, query.windows.repeat(4, 0))
        fits = box_iou(masks.boxes.reshape(-1, 4, 4), boxes[index, None])
        trust = (ious.flatten() * _stability(logits)).view(-1, 4).cpu().numpy()
        parts.append(masks[4 * np.arange(len(index)) + (2 * fits + trust).argmax(1)])
        order.append(index)
    return CompactMasks.cat(parts)[np.concatenate(order).argsort()]


def _stability(logits: Tensor) -> Tensor:
    sure, possible = ((logits > level).count_nonzero((1, 2)) for level in (1, -1))
    return sure / possible.clamp(min=1)


def _boxes(hard: Tensor) -> Tensor:
    """(N, 4) xyxy in the cells of (N, rows, columns) masks."""
    spans = hard.any(1).float(), hard.any(2).float()
    ends = (span.shape[1] - span.flip(1).argmax(1) for span in spans)
    return torch.stack([*(span.argmax(1) for span in spans), *ends], 1)


def _paste(view: View, logits: Tensor, crops: np.ndarray) -> CompactMasks:
    windows = crops / view.scale
    return CompactMasks.paste(logits.float().cpu().numpy(), windows, *view.photo).despeckled(
        0.02, 1
    )
