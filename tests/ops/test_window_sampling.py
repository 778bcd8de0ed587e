import pytest
import torch
import torch.nn.functional as F

from sampfx.ops.window_sampling import Sheet, WindowSampler


@pytest.mark.parametrize("seed", range(5))
def test_values_and_gradient_equal_grid_sample(seed):
    torch.manual_seed(seed)
    maps = [torch.randn(2, 5, *size, requires_grad=True) for size in ((9, 14), (4, 7), (1, 1))]
    strides = [4, 8, 64]
    corners = torch.rand(20, 2) * 90 - 25
    windows = torch.cat([corners, corners + torch.rand(20, 2) * 60], 1)
    images, levels = torch.randint(2, (20,)), torch.randint(3, (20,))

    ours = WindowSampler(maps, strides)(windows, images, levels, 6)
    theirs = Sheet(maps).sample(windows / torch.tensor(strides)[levels, None], images, levels, 6)

    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    weights = torch.randn_like(ours)
    gradients = [torch.autograd.grad((result * weights).sum(), maps) for result in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_an_aligned_window_gives_the_cells_padded_with_zeros():
    cells = torch.randn(2, 3, 6, 8)
    window = torch.tensor([[2 - 5, 4 - 5, 2 + 5, 4 + 5]]) * 16.0

    found = WindowSampler([cells], [16])(window, torch.tensor([1]), torch.tensor([0]), 10)

    expected = F.pad(cells, (5, 5, 5, 5))[1:, :, 4:14, 2:12].permute(0, 2, 3, 1)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


def test_no_windows_give_a_zero_gradient():
    cells = torch.randn(1, 3, 6, 8, requires_grad=True)
    WindowSampler([cells], [8])(torch.zeros(0, 4), *torch.zeros(2, 0).long(), 10).sum().backward()
    Sheet([cells]).sample(torch.zeros(0, 4), *torch.zeros(2, 0).long(), 10).sum().backward()
    assert not cells.grad.any()
