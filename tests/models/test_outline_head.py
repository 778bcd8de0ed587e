import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sampfx.models.heads.outline import OUTSIDE, OutlineHead, _classify

from sampfx.engine.muon import MuonAdamW
from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import CoarseMasks, Objects, Pyramid

SIZE = 200, 280


def pyramid_of(fine):
    return Pyramid([F.avg_pool2d(fine, 4)], [16], fine, 4)


def coarse_masks(boxes, logits):
    boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
    return CoarseMasks(boxes, torch.zeros(len(boxes), dtype=torch.int64), boxes[:, 0], logits)


def pasted(head, pyramid, coarse):
    with torch.no_grad():
        redrawn, index = head.predict(pyramid, coarse)
    return CompactMasks.cat([run.paste(SIZE) for run in redrawn.runs])[index.argsort()]


@pytest.mark.parametrize("seed", range(5))
def test_each_cell_is_judged_by_the_field_above_it(seed):
    torch.manual_seed(seed)
    fine, weights, biases = torch.randn(12, 14, 3), torch.randn(1, 4, 4, 3), torch.randn(1, 8, 8)
    window = torch.tensor([0.0, 0, 8, 7]) + 4 * torch.rand(4)

    (found,) = _classify(fine, weights, biases, window[None], torch.tensor([[1, 2]]), (11, 9))

    for y, x in np.ndindex(9, 11):
        place = 2 * (torch.tensor([x + 1.5, y + 2.5]) - window[:2]) / (window[2:] - window[:2]) - 1
        weight, bias = (
            F.grid_sample(field, place.view(1, 1, 1, 2), "bilinear", "border", False).flatten()
            for field in (weights.permute(0, 3, 1, 2), biases[None])
        )
        expected = OUTSIDE if place.abs().max() > 1 else float(fine[y + 2, x + 1] @ weight + bias)
        assert float(found[y, x]) == pytest.approx(expected, abs=1e-4)


def test_untrained_it_keeps_every_mask_in_its_place():
    # Small and large, tall and wide, and across each edge of the image.
    boxes = [[9, 9, 49, 49], [-40, -30, 150, 120], [60, 50, 90, 80], [150, 20, 310, 230]]
    boxes += [[10, 120, 270, 190], [-20, -20, 300, 220]]
    steps = torch.linspace(-1, 1, 40)
    discs = (12 * (0.8 - steps.hypot(steps[:, None]))).expand(len(boxes), 40, 40)
    coarse, head = coarse_masks(boxes, discs), OutlineHead([8], 8)

    masks = pasted(head, pyramid_of(torch.randn(1, 8, 50, 70)), coarse)

    ious = masks.iou(coarse.paste(SIZE)).diagonal()
    assert ious.min() > 0.98 and (ious[[0, 2]] == 1).all()
    assert len(pasted(head, pyramid_of(torch.randn(1, 8, 50, 70)), coarse[:0])) == 0


def test_it_learns_teeth_that_the_coarse_grid_cannot_hold():
    torch.manual_seed(0)

    def scene():
        inside = torch.zeros(50, 70)
        for x in range(10, 60):
            inside[torch.randint(6, 14, ()) : torch.randint(36, 44, ()), x] = 1
        truth = CompactMasks.from_dense(np.kron(inside.numpy(), np.ones((4, 4)))[None] > 0)
        objects = Objects(torch.from_numpy(truth.boxes), truth, torch.zeros(1).bool(), truth[:0])
        window = torch.tensor([[20.0, 8, 260, 192]])
        logits = 8 * objects.shares(torch.tensor([0]), window, 10) - 4
        fine = 0.1 * torch.randn(1, 8, 50, 70) + inside
        return pyramid_of(fine), coarse_masks(window.tolist(), logits), objects

    head = OutlineHead([8], 8, channels=8, blocks=1, field_size=5)
    optimiser = MuonAdamW(head.parameters(), lr=0.02)
    for _ in range(40):
        optimiser.zero_grad()
        head.loss(*scene(), torch.tensor([0]))["loss_outline"].backward()
        optimiser.step()

    pyramid, coarse, objects = scene()
    assert coarse.paste(SIZE).iou(objects.masks) < 0.92
    assert pasted(head, pyramid, coarse).iou(objects.masks) > 0.96
