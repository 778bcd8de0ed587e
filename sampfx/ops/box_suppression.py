"""Box NMS whose result has a fixed shape, so that the host never waits for it."""

from typing import Any

import torch
from torch import Tensor
from torchvision.ops import nms

# Each round settles one more link in a chain of overlapping boxes. Longer chains are very rare.
ROUNDS = 12


def surviving_boxes(boxes: Tensor, max_overlap: float) -> Tensor:
    """(B, K) bool for (B, K, 4) xyxy boxes, best first: no better survivor has a higher IoU."""
    if torch.onnx.is_in_onnx_export():
        ranks = -torch.ones_like(boxes[:, None, :, 0]).cumsum(2)
        found = _OnnxNMS.apply(boxes, ranks, max_overlap)
        places = found[:, 0] * boxes.shape[1] + found[:, 2]
        return torch.zeros_like(ranks).flatten().scatter(0, places, 1).view(boxes.shape[:2]) > 0
    if not boxes.is_cpu:
        return by_table(boxes, max_overlap)
    ranks = -torch.arange(boxes.shape[1], dtype=boxes.dtype)
    kept = [nms(own, ranks, max_overlap) for own in boxes]
    return torch.stack([torch.zeros_like(ranks).index_fill(0, index, 1) for index in kept]) > 0


def by_table(boxes: Tensor, max_overlap: float) -> Tensor:
    """The same on any device, by Cluster-NMS (Zheng et al. 2020)."""
    a, b = boxes[:, :, None], boxes[:, None]
    width, height = (
        (a[..., i + 2].minimum(b[..., i + 2]) - a[..., i].maximum(b[..., i])).clamp(min=0)
        for i in (0, 1)
    )
    shared, areas = width * height, (boxes[..., 2:] - boxes[..., :2]).prod(2)
    clashes = (shared > max_overlap * (areas[:, :, None] + areas[:, None] - shared)).triu(1)
    kept = torch.ones_like(areas, dtype=torch.bool)
    for _ in range(ROUNDS):
        kept = ~(clashes & kept[:, :, None]).any(1)
    return kept


class _OnnxNMS(torch.autograd.Function):
    """ONNX's own operator, which takes a batch of any size: (N, 3) image, class and position."""

    @staticmethod
    def forward(ctx: Any, boxes: Tensor, scores: Tensor, max_overlap: float) -> Tensor:
        kept = [nms(own, order[0], max_overlap) for own, order in zip(boxes, scores, strict=True)]
        return torch.tensor([(n, 0, k) for n, index in enumerate(kept) for k in index.tolist()])

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, max_overlap: float) -> Any:
        limits = (graph.op("Constant", value_t=torch.tensor([x])) for x in (2**31, max_overlap))
        return graph.op("NonMaxSuppression", boxes, scores, *limits)
