from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from sampfx.engine.muon import MuonAdamW
from sampfx.inference.outputs import Outputs
from sampfx.models.detectors.proposal_stage import mask_outputs
from sampfx.models.device.transfers import download
from sampfx.models.refinement.outline_head import OutlineHead, _blur
from sampfx.models.refinement.outlining import outline_loss, outline_outputs
from sampfx.models.window_heads.base import Positives
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects, Samples
from sampfx.structures.windows import Pyramid, WindowMasks

SIZE = 200, 280


def pyramid_of(fine):
    return Pyramid([F.avg_pool2d(fine, 4)], [16], fine, 4)


def coarse_masks(boxes, logits):
    boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
    zeros = torch.zeros(len(boxes), dtype=torch.int64)
    return WindowMasks(boxes, zeros, zeros, torch.linspace(1, 0.5, len(boxes)), logits)


@torch.no_grad()
def pasted(head, pyramid, coarse, count=9):
    """The masks as they came, and as the head redraws the best `count` large ones."""
    fields = outline_outputs(head, head.sharpened(pyramid), coarse, count)
    (outputs,) = Outputs.of_batch(download(mask_outputs(coarse, 1) | fields), 4)
    given = outputs.coarse()
    assert not len(outputs.redrawn(given, np.arange(0)).paste(SIZE))
    return given.paste(SIZE), outputs.redrawn(given, np.arange(len(given))).paste(SIZE)


def test_untrained_it_keeps_every_mask_in_its_place():
    # Small and large, tall and wide, and across each edge of the image.
    boxes = [[9, 9, 49, 49], [-40, -30, 150, 120], [60, 50, 90, 80], [150, 20, 310, 230]]
    boxes += [[10, 120, 270, 190], [-20, -20, 300, 220]]
    steps = torch.linspace(-1, 1, 40)
    discs = (12 * (0.8 - steps.hypot(steps[:, None]))).expand(len(boxes), 40, 40)
    coarse, head = coarse_masks(boxes, discs), OutlineHead([8], 8)

    given, masks = pasted(head, pyramid_of(torch.randn(1, 8, 50, 70)), coarse)

    ious = masks.iou(given).diagonal()
    assert ious.min() > 0.98 and (ious[[0, 2]] == 1).all()


def test_only_the_best_large_masks_are_redrawn():
    boxes, head = [[9, 9, 49, 49], *[[0, 0, 160, 160]] * 3], OutlineHead([8], 8)
    torch.nn.init.constant_(head.to_field.bias[:4], -9)  # which erases a mask
    coarse = coarse_masks(boxes, torch.ones(4, 40, 40))
    coarse = replace(coarse, scores=torch.tensor([1, 0.2, 0.4, 0.3]))

    masks = pasted(head, pyramid_of(torch.randn(1, 8, 50, 70)), coarse, 2)[1]

    assert masks.areas.tolist() == [40**2, 160**2, 0, 0]


def test_the_blur_is_the_mean_over_the_neighbours_that_exist():
    maps = torch.randn(2, 3, 4, 5)
    torch.testing.assert_close(_blur(maps), F.avg_pool2d(maps, 3, 1, 1, count_include_pad=False))


def test_it_learns_teeth_that_the_coarse_grid_cannot_hold():
    torch.manual_seed(0)

    def scene():
        inside = torch.zeros(50, 70)
        for x in range(10, 60):
            inside[torch.randint(6, 14, ()) : torch.randint(36, 44, ()), x] = 1
        truth = CompactMasks.from_dense(np.kron(inside.numpy(), np.ones((4, 4)))[None] > 0)
        objects = [Objects.labelled(truth)]
        samples = Samples.of(np.array([[20.0, 8, 260, 192]]), np.array([0]))
        logits = torch.from_numpy(8 * samples.shares(objects, 10) - 4)
        fine = 0.1 * torch.randn(1, 8, 50, 70) + inside
        return pyramid_of(fine), Positives(coarse_masks(samples.boxes, logits), samples), objects

    head = OutlineHead([8], 8, channels=8, blocks=1, field_size=5)
    optimiser = MuonAdamW(head.parameters(), lr=0.02)
    for _ in range(40):
        optimiser.zero_grad()
        outline_loss(head, *scene())[0]["loss_outline"].backward()
        optimiser.step()

    pyramid, positives, (objects,) = scene()
    given, redrawn = pasted(head, pyramid, positives.masks)
    assert given.iou(objects.masks) < 0.92 and redrawn.iou(objects.masks) > 0.96
