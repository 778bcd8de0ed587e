import torch

from sampfx.structures.windows import Pyramid, Windows, grid_windows


def test_a_window_surrounds_each_cell_corner():
    cells = torch.zeros(2, 1, 2, 3)
    windows = grid_windows(Pyramid([cells], [16], cells, 4))
    assert windows.images.tolist() == [0] * 12 + [1] * 12
    assert windows.boxes[12 + 1 * 4 + 2].tolist() == [32 - 80, 16 - 80, 32 + 80, 16 + 80]


def test_choosing_and_joining_keep_each_images_windows_together():
    scores, images = torch.tensor([1.0, 3, 2, 9, 7, 8]), torch.arange(6) // 3
    windows = Windows(scores[:, None].expand(6, 4), images, images, scores)

    joined = Windows.join([windows.best(1, 2), windows.best(9, 2)], 2)

    assert joined.boxes[:, 0].tolist() == [3, 3, 2, 1, 9, 9, 8, 7]
    assert joined.images.tolist() == [0] * 4 + [1] * 4
