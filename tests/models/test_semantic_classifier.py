from types import SimpleNamespace

import torch

from sampfx.models.classifiers.semantic_classifier import cut_by_window


def test_a_mask_is_cut_only_where_the_photograph_goes_on_beyond_its_window():
    images = torch.zeros(1, 3, 128, 128)
    images[..., :100, :90] = 1  # the rest is padding
    logits = torch.full((4, 10, 10), -5.0)
    logits[:, 3:7, 3:7] = logits[1:, 3:7, 7:] = 5
    boxes = torch.tensor([[20.0, 20, 60, 60], [20, 20, 60, 60], [50, 20, 90, 60], [60, 20, 99, 60]])
    masks = SimpleNamespace(boxes=boxes, logits=logits, images=torch.zeros(4, dtype=torch.long))

    assert cut_by_window(images, masks).tolist() == [False, True, False, False]
