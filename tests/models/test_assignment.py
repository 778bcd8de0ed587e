import numpy as np
import torch
from sampfx.models.heads.adaptive_soam import BoxAttention, assign_points
from sampfx.models.heads.soam import attention_targets
from sampfx.models.heads.window import box_shares
from sampfx.models.heads.window_assignment import assign_windows

from sampfx.structures.masks import CompactMasks
from sampfx.structures.windows import Objects, Pyramid, boxes_around, grid_windows

WINDOW = torch.tensor([[0.0, 0, 80, 80]])  # cells of 8 pixels


def judge(*boxes):
    found = assign_windows(WINDOW, torch.tensor(boxes).float().view(-1, 4), (4, 8), 1.25)
    return found.owners.item(), found.near_misses.item()


def objects_of(*boxes, crowd=None):
    dense = np.zeros((len(boxes) + 1, 128, 128), bool)
    for mask, (x0, y0, x1, y1) in zip(dense, [*boxes, crowd or (0, 0, 0, 0)], strict=True):
        mask[y0:y1, x0:x1] = True
    masks = CompactMasks.from_dense(dense)
    teacher = torch.zeros(len(boxes), dtype=torch.bool)
    return Objects(torch.tensor(boxes).float(), masks[:-1], teacher, masks[-1])


def test_a_positive_is_centred_fits_by_its_longer_side_and_is_contained():
    assert judge((20, 20, 60, 60)) == (0, False)
    assert judge((16, 39, 64, 41)) == (0, False)
    assert judge((17, 8, 81, 72))[0] == -1


def test_a_near_miss_fails_one_condition_and_background_more():
    assert judge((30, 30, 50, 50)) == (-1, True)
    assert judge((35, 20, 75, 60)) == (-1, True)
    assert judge((60, 60, 70, 70)) == (-1, False)
    assert judge((200, 20, 240, 60)) == (-1, False)
    assert judge() == (-1, False)


def test_the_nearest_centre_wins():
    assert judge((26, 20, 66, 60), (21, 20, 61, 60), (38, 38, 42, 42)) == (1, False)


def test_a_window_surrounds_each_cell_corner():
    cells = torch.zeros(1, 1, 2, 3)
    windows = grid_windows(Pyramid([cells], [16], cells, 4))
    assert len(windows) == 3 * 4
    assert windows.boxes[1 * 4 + 2].tolist() == [32 - 80, 16 - 80, 32 + 80, 16 + 80]


def test_a_soam_learns_only_the_objects_of_its_level():
    objects = objects_of((13, 5, 51, 27), (70, 70, 80, 80), crowd=(96, 0, 128, 10))

    positive, crowded = attention_targets(objects, (17, 15), 8, (4, 8))

    expected = torch.zeros(17, 15, dtype=torch.bool)
    expected[1:4, 2:7] = True
    assert torch.equal(positive, expected)
    assert crowded[:2, 12:].all() and crowded.sum() == 6


def test_a_thin_object_still_has_points():
    assert attention_targets(objects_of((10, 33, 58, 34)), (17, 17), 8, (4, 8))[0][4].sum() >= 5


def test_the_foreground_target_is_the_filled_box():
    shares = box_shares(torch.tensor([[12.0, 8, 32, 24]]), WINDOW)[0]
    assert shares[1, :5].tolist() == [0, 0.5, 1, 1, 0]
    assert shares.sum() == 20 * 16 / 64


def test_adaptive_assignment_prefers_the_best_box_and_reaches_tiny_objects():
    points = torch.tensor([[12.0, 12], [20, 12], [28, 12], [100, 100]])
    boxes = boxes_around(points, torch.tensor([[24.0, 16]]))
    attention = BoxAttention(points, torch.full((4,), 8.0), torch.zeros(4, 2), boxes)
    objects = torch.tensor([[8.0, 4, 32, 20], [102, 102, 105, 105]])

    chosen, owners, targets = assign_points(attention, objects, 1)

    assert (chosen.tolist(), owners.tolist()) == ([1, 3], [0, 1])
    assert targets[0] == 1
