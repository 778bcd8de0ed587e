import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sampfx.ops.grids import grid_of
from sampfx.ops.masks.outline_fields import OUTSIDE, classify_cells


@pytest.mark.parametrize("seed", range(5))
def test_each_cell_is_judged_by_the_field_above_it(seed):
    torch.manual_seed(seed)
    fine, weights, biases = torch.randn(12, 14, 3), torch.randn(3, 4, 4, 3), torch.randn(3, 8, 8)
    # Within the map, across all of its edges, and beyond it.
    windows = torch.tensor([[0.0, 0, 8, 7], [-6, -5, 15, 13], [20, 2, 30, 9]]) + 4 * torch.rand(
        3, 4
    )

    grids, cells = classify_cells(
        fine.numpy(), weights.numpy(), biases.numpy(), windows.double().numpy()
    )

    assert cells[0].tolist() == [*windows[0, :2].floor(), *windows[0, 2:].ceil()]
    assert cells[1].tolist() == [0, 0, 14, 12] and (grid_of(grids, 2) == OUTSIDE).all()
    for n, (window, (left, top, right, bottom)) in enumerate(zip(windows, cells, strict=True)):
        found = grid_of(grids, n)
        assert found.shape == (bottom - top, right - left)
        for (y, x), logit in np.ndenumerate(found):
            centre = torch.tensor([left + x + 0.5, top + y + 0.5]).float()
            place = 2 * (centre - window[:2]) / (window[2:] - window[:2]) - 1
            weight, bias = (
                F.grid_sample(
                    field[None], place.view(1, 1, 1, 2), "bilinear", "border", False
                ).flatten()
                for field in (weights[n].permute(2, 0, 1), biases[n, None])
            )
            judged = float(fine[top + y, left + x] @ weight + bias)
            assert logit == pytest.approx(OUTSIDE if place.abs().max() > 1 else judged, abs=1e-4)
