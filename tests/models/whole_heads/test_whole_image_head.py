import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sampfx.engine.muon import MuonAdamW
from sampfx.models.whole_heads.cell_network import MaskKernels, _with_powers
from sampfx.models.whole_heads.cell_targets import _owners
from sampfx.models.whole_heads.whole_image_head import WholeImageHead, _in_windows
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects

HEIGHT, WIDTH = 128, 192


@pytest.fixture(scope="module")
def scene():
    """An object that another cuts in two, the other, and a part of the first; and their maps."""
    dense = np.zeros((3, HEIGHT, WIDTH), bool)
    dense[0, 32:96], dense[1, :, 64:128], dense[2, 32:96, :64] = True, True, True
    dense[0] &= ~dense[1]
    objects = Objects.labelled(CompactMasks.from_dense(dense))
    objects.grades[2] = True, 0, 0.75, 0
    image = torch.from_numpy(np.stack([dense[0], dense[1], ~dense.any(0)]))[None].float()
    return objects, [F.avg_pool2d(image, stride) for stride in (4, 8, 16)]


@pytest.fixture(scope="module")
def trained(scene):
    torch.manual_seed(0)
    np.random.seed(0)
    sizes = {"channels": 32, "blocks": 1, "key_channels": 8, "masks": 6, "dropout": 0}
    head = WholeImageHead([8, 16], 40, [3, 3, 3], **sizes)
    optimiser = MuonAdamW(head.parameters(), lr=2e-2)
    for _ in range(80):
        optimiser.zero_grad()
        losses, _ = head.loss(scene[1], scene[:1])
        sum(value for name, value in losses.items() if "loss" in name).backward()
        optimiser.step()
    return head.eval().requires_grad_(False)


def test_it_gives_each_whole_object_once_and_no_part_or_background(scene, trained):
    found = trained(scene[1])
    sure = found[(found.scores >= 0) & (found.object_scores > 0.5)]

    masks = CompactMasks.paste(sure.logits.numpy(), sure.boxes.numpy(), HEIGHT, WIDTH)

    assert len(found) == 6 and len(masks) == 2
    assert masks.iou(scene[0].masks[:2]).max(0).min() > 0.9


def test_the_refinement_gets_its_masks_with_their_objects_in_each_image(scene, trained):
    objects, maps = scene
    empty = Objects.labelled(objects.masks[:0])

    _, positives = trained.loss([item.repeat(2, 1, 1, 1) for item in maps], [empty, objects])
    found = positives()

    assert set(found.samples.gt_indices) >= {0, 1} and set(found.samples.images) == {1}
    assert np.array_equal(found.masks.boxes, found.samples.boxes)


def test_a_kernel_ends_in_a_bowl_around_its_cell():
    kernels, cell = MaskKernels(4, 2), torch.tensor([[[0.7, -0.3]]])
    places = torch.randn(1, 50, 2, generator=torch.Generator().manual_seed(0))

    logits = kernels(torch.ones(1, 1, 4), cell) @ _with_powers(0 * places, places).mT

    torch.testing.assert_close(logits[0, 0], -((places - cell) / 0.5).square().sum(2)[0])


def test_a_thing_upon_another_owns_its_cells_and_a_grazed_cell_is_background():
    shares = np.array([[1, 1, 1, 0.2], [0, 0.9, 0.1, 0]])
    assert _owners(shares, np.array([90_000, 2_000]), np.ones(2)).tolist() == [1, 2, 1, 0]
    assert _owners(shares[:0], np.zeros(0), np.zeros(0)).tolist() == [0] * 4


@pytest.mark.parametrize("box", [(16, 8, 80, 40), (0, 0, WIDTH, HEIGHT), (184, 64, WIDTH, HEIGHT)])
def test_a_mask_keeps_its_place_in_its_window(box):
    wanted = CompactMasks.paste(np.ones((1, 1, 1)), [box], HEIGHT, WIDTH)
    logits = 8 * F.avg_pool2d(torch.from_numpy(wanted.to_dense()).float(), 8) - 4

    windows, grids = _in_windows(logits, 40)

    found = CompactMasks.paste(grids.numpy(), windows.numpy(), HEIGHT, WIDTH)
    assert np.abs(found.boxes - box).max() <= 1
