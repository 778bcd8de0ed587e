import torch
import torch.nn.functional as F

from sampfx.inference.settings import CloserLook
from sampfx.models.closer_look import Tiles
from sampfx.structures.windows import WindowMasks, Windows

# A tile covers 30 pixels. In an image of 180 x 105 its places are 10 apart across and 5 down.
SETTINGS = CloserLook(tiles=2, size=60, zoom=2, max_side=12, weight=0.5)
LIMITS = torch.tensor([150.0, 75])


def windows_of(rows, images):
    """From rows of x, y, side and score."""
    rows, images = torch.tensor(rows), torch.tensor(images)
    boxes = torch.cat([rows[:, :2] - rows[:, 2:3] / 2, rows[:, :2] + rows[:, 2:3] / 2], 1)
    return Windows(boxes, images, torch.ones_like(images), rows[:, 3])


def test_tiles_go_in_turn_to_the_most_attention_on_tiny_windows():
    large, pair = [90, 50, 40, 1.0], [[121, 61, 8, 0.6], [149, 89, 8, 0.6]]
    first, second = [large, *pair, [5, 5, 8, 0.7]], [large, *pair, [179, 104, 8, 0.9]]
    windows, images = windows_of(first + second, [0] * 4 + [1] * 4), torch.zeros(2, 3, 105, 180)

    corners = Tiles.attended(images, windows, 2, SETTINGS).corners

    assert corners.tolist() == [[120, 60], [0, 0], [150, 75], [120, 60]]
    assert torch.equal(Tiles.attended(images, windows, 1, SETTINGS).corners, corners[::2])
    assert not Tiles.attended(images[..., :20, :20], windows, 2, SETTINGS).corners.any()


def test_a_tile_is_its_part_of_the_enlarged_image():
    images, corners = torch.randn(2, 3, 105, 180), [[10, 5], [120, 60], [40, 70], [10, 5]]
    tiles = Tiles(torch.tensor(corners).float(), LIMITS, SETTINGS).enlarge(images)
    whole = F.interpolate(images, scale_factor=2, mode="bicubic")
    for n, (x, y) in enumerate(corners):
        expected = whole[n // 2, :, 2 * y : 2 * y + 60, 2 * x : 2 * x + 60]
        torch.testing.assert_close(tiles[n], expected, atol=1e-3, rtol=0)


def test_a_tile_keeps_tiny_windows_that_only_the_images_own_edge_cuts():
    rows = [
        [30, 30, 20, 1.0],
        [30, 30, 26, 1],
        [2, 30, 9, 1],
        [30, 2, 9, 1],
        [58, 30, 9, 1],
        [30, 58, 9, 1],
    ]
    tiles = Tiles(torch.tensor([[0.0, 75], [150, 10]]), LIMITS, SETTINGS)

    scores = tiles.own_windows(windows_of(rows * 2, [0] * 6 + [1] * 6)).scores

    assert scores.view(2, 6).tolist() == [[1, -1, 1, -1, -1, 1], [1, -1, -1, -1, 1, -1]]


def test_masks_return_to_the_pixels_of_their_images():
    tiles = Tiles(torch.tensor([[0.0, 0], [10, 5], [20, 0], [30, 15]]), LIMITS, SETTINGS)
    windows = windows_of([[30, 20, 8, 0.5], [30, 20, 8, -1]], [1, 3])

    found = tiles.in_images(WindowMasks.over(windows, windows.scores, torch.zeros(2, 4, 4)), 2)

    assert found.boxes.tolist() == [[23, 13, 27, 17], [43, 23, 47, 27]]
    assert found.images.tolist() == [0, 1] and found.scores[0] == 0.25 and found.scores[1] < 0
