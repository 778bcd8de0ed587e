import pytest
import torch

from sampfx.models.detectors.proposal_stage import fitted_boxes
from sampfx.structures.windows import WindowMasks


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        (slice(2, 5), slice(1, 9), [110, 4, 190, 10]),
        (slice(0, 5), slice(4, 10), [140, -10, 250, 10]),
        (slice(9, 10), slice(0, 1), [50, 18, 110, 30]),
        (slice(0), slice(0), [100, 0, 200, 20]),
    ],
)
def test_a_fitted_box_grows_only_where_its_mask_touches_the_window(rows, columns, expected):
    logits, zero = -torch.ones(1, 10, 10), torch.zeros(1)
    logits[0, rows, columns] = 1
    masks = WindowMasks(torch.tensor([[100.0, 0, 200, 20]]), zero, zero, zero, logits)
    assert fitted_boxes(masks, 0.5)[0].tolist() == expected
