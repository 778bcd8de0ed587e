import pytest
import torch

from sampfx.models.layers.blocks import Conv


@pytest.mark.parametrize("size", [(1, 1), (4, 1), (1, 4)])
def test_a_strided_convolution_of_a_thin_map_has_its_gradient_in_bfloat16(size):
    torch.manual_seed(0)
    conv, cells = Conv(128, 128, stride=2), torch.randn(2, *size, 128)
    expected = torch.autograd.grad(conv.eval()(cells).sum(), conv.weight)
    with torch.autocast("cpu", torch.bfloat16):
        found = torch.autograd.grad(conv.train()(cells).sum(), conv.weight)
    torch.testing.assert_close(found, expected, atol=0.1, rtol=0)
