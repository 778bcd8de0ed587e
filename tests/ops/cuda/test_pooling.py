import logging

import numpy as np
import pytest
import torch

from sampfx.ops import cuda
from sampfx.ops.superpixels.superpixel_pooling import pool_superpixels
from sampfx.superpixels import segment


@pytest.mark.parametrize("cell", [(9.5, 4.0), (30.0, 0.7)])
def test_pooling_and_its_gradient_under_autocast(device, monkeypatch, cell):
    rgb = np.random.default_rng(0).integers(100, 140, (70, 9, 3), np.uint8)
    labels = 2 * segment(rgb, "fh", 12).astype(np.int32)  # every second label has no pixel
    given = torch.randn(5, 3, 2, generator=torch.Generator().manual_seed(0))
    weights = torch.linspace(-1, 1, 46).view(23, 2)

    def run(where):
        features = given.to(where).requires_grad_()
        with torch.autocast(features.device.type, torch.bfloat16):
            pooled = pool_superpixels(features, labels, cell)
        return pooled.cpu(), torch.autograd.grad(pooled, features, weights.to(where))[0].cpu()

    expected = run("cpu")
    monkeypatch.setattr(cuda, "has_kernels", lambda _: True)
    torch.testing.assert_close(run(device), expected, atol=1e-4, rtol=0)


def test_a_gpu_without_the_extra_gets_one_line(monkeypatch, caplog):
    monkeypatch.setattr(cuda.importlib.util, "find_spec", lambda _: None)
    with caplog.at_level(logging.WARNING, "sampfx"):
        assert not any(cuda.has_kernels(torch.device("cuda", 99)) for _ in range(3))
    (line,) = caplog.messages
    assert "sampfx[cuda]" in line and "\n" not in line
