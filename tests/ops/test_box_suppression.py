import pytest
import torch
from torchvision.ops import box_iou

from sampfx.ops.box_suppression import ROUNDS, by_table, surviving_boxes


def greedy(boxes, max_overlap):
    ious, kept = box_iou(boxes, boxes), []
    for n in range(len(boxes)):
        if not (ious[n, kept] > max_overlap).any():
            kept.append(n)
    return [n in kept for n in range(len(boxes))]


@pytest.mark.parametrize("suppress", [surviving_boxes, by_table])
@pytest.mark.parametrize("max_overlap", [0.3, 0.75, 1.0])
def test_each_image_keeps_what_a_greedy_pass_does(suppress, max_overlap):
    corners, extents = torch.rand(2, 3, 150, 2, generator=torch.Generator().manual_seed(0))
    boxes = torch.cat([20 * corners, 20 * corners + 15 + 10 * extents], 2)
    assert suppress(boxes, max_overlap).tolist() == [greedy(own, max_overlap) for own in boxes]


@pytest.mark.parametrize("suppress", [surviving_boxes, by_table])
def test_every_second_box_of_a_chain_survives(suppress):
    chain = torch.tensor([0.0, 0, 10, 10]) + torch.arange(ROUNDS + 1)[:, None] * torch.tensor(
        [2, 0, 2, 0]
    )
    assert suppress(chain[None], 0.5)[0].tolist() == [n % 2 == 0 for n in range(ROUNDS + 1)]
