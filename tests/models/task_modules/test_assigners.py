import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from sampfx.models.task_modules.cell_assigners import AlignedCellAssigner, FittingSizeAssigner
from sampfx.models.task_modules.window_assigners import CentredWindowAssigner, IoUWindowAssigner

WINDOW = np.array([[0.0, 0, 80, 80]])  # cells of 8 pixels


@pytest.fixture
def judge(objects_of):
    def judge(*boxes):
        found = CentredWindowAssigner().assign(WINDOW, objects_of(*boxes))
        return found.gt_indices.item(), found.near_misses.item()

    return judge


def random_boxes(random, count):
    corners = random.uniform(0, 60, (count, 2))
    return np.hstack([corners, corners + random.uniform(3, 70, (count, 2))])


def ious(first, second):
    return box_iou(torch.tensor(first), torch.tensor(second)).numpy()


def test_a_positive_is_centred_fits_by_its_longer_side_and_is_contained(judge):
    assert judge((20, 20, 60, 60)) == (0, False)
    assert judge((16, 39, 64, 41)) == (0, False)
    assert judge((17, 8, 81, 72)) == (-1, True)


def test_a_near_miss_fails_one_condition_and_background_more(judge):
    assert judge((30, 30, 50, 50)) == (-1, True)
    assert judge((35, 20, 75, 60)) == (-1, True)
    assert judge((60, 60, 70, 70)) == (-1, False)
    assert judge((200, 20, 240, 60)) == (-1, False)
    assert judge() == (-1, False)


def test_the_nearest_centre_wins(judge):
    assert judge((26, 20, 66, 60), (21, 20, 61, 60), (38, 38, 42, 42)) == (1, False)


def test_a_soam_learns_only_the_objects_of_its_level(objects_of):
    objects = objects_of((13, 5, 51, 27), (70, 70, 80, 80), crowds=[(96, 0, 128, 10)])

    positive, crowded = FittingSizeAssigner().assign(objects, (17, 15), 8)

    expected = np.zeros((17, 15), bool)
    expected[1:4, 2:7] = True
    assert np.array_equal(positive, expected)
    assert crowded[:2, 12:].all() and crowded.sum() == 6


def test_a_thin_object_still_has_points(objects_of):
    assert FittingSizeAssigner().assign(objects_of((10, 33, 58, 34)), (17, 17), 8)[0][4].sum() >= 5


def test_adaptive_assignment_prefers_the_best_box_and_reaches_tiny_objects():
    points = np.array([[12.0, 12], [20, 12], [28, 12], [100, 100]])
    cells = np.column_stack([points, [8] * 4, points - [12, 8], points + [12, 8], [0.5] * 4])
    boxes = np.array([[8.0, 4, 32, 20], [102, 102, 105, 105]])

    gt_indices, targets = AlignedCellAssigner(topk=1).assign(cells, boxes)

    assert gt_indices.tolist() == [-1, 0, -1, 1] and targets[1] == pytest.approx(1)
    assert (AlignedCellAssigner().assign(cells, boxes[:0])[0] == -1).all()


@pytest.mark.parametrize("seed", range(4))
def test_adaptive_assignment_equals_a_table_of_all_pairs(seed):
    random, strides = np.random.default_rng(seed), np.repeat([8, 16], 300)
    points, extents = (
        random.uniform(0, 120, (600, 2)),
        random.uniform(1, 3, (600, 2)) * strides[:, None],
    )
    predicted, scores = np.hstack([points - extents, points + extents]), random.random(600)
    boxes = random_boxes(random, 9)

    found = AlignedCellAssigner(4).assign(
        np.column_stack([points, strides, predicted, scores]), boxes
    )

    sides, centres = (
        boxes[:, None, 2:] - boxes[:, None, :2],
        (boxes[:, None, 2:] + boxes[:, None, :2]) / 2,
    )
    cells = sides.max(2).clip(16, 160) / strides
    near = (np.abs(points - centres) <= np.maximum(sides / 2, 0.75 * strides[:, None])).all(2)
    table = ious(boxes, predicted) * (near & (cells >= 2) & (cells <= 12))
    agreements = table**4 * scores**0.5
    table *= agreements >= np.sort(agreements)[:, -4:-3]
    targets = table.max(1, keepdims=True) * np.sqrt(agreements / agreements.max(1, keepdims=True))
    assert np.array_equal(found[0], np.where(table.any(0), table.argmax(0), -1))
    np.testing.assert_allclose(
        found[1], targets[table.argmax(0), range(600)] * table.any(0), atol=1e-4
    )


@pytest.mark.parametrize("count", [0, 1, 12])
def test_a_window_learns_the_two_objects_that_it_overlaps_most(objects_of, count):
    random = np.random.default_rng(0)
    windows, boxes = random_boxes(random, 300), random_boxes(random, count)

    found = IoUWindowAssigner(margin=1, min_iou=0.3).assign(windows, objects_of(*boxes))

    expected = [
        [*np.argsort(-row)[: (row > 0.3).sum()], -1, -1][:2] for row in ious(windows, boxes)
    ]
    assert np.column_stack([found.gt_indices, found.alternatives]).tolist() == expected


@pytest.mark.parametrize(
    ("tie", "taught", "expected"),
    [
        (0.05, None, [0, 1]),
        (0.2, None, [1, 0]),
        (0.2, {1: 1.0}, [0, 1]),
        (0.2, {0: 1.0, 1: 1.0}, [1, 0]),
    ],
)
def test_a_tie_goes_to_the_labelled_object_or_else_the_larger(objects_of, tie, taught, expected):
    objects = objects_of((0, 0, 80, 80), (0, 0, 80, 90), taught=taught)
    found = IoUWindowAssigner(margin=1, tie=tie).assign(WINDOW, objects)
    assert [found.gt_indices.item(), found.alternatives.item()] == expected
