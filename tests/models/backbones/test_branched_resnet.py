import pytest
import torch
from mmdet.models import ResNet
from mmdet.registry import MODELS


def test_the_stride_3_branch_is_an_untied_copy_of_conv4():
    resnet = MODELS.build(
        {"type": "BranchedResNet", "depth": 18, "base_channels": 4, "levels": [24]}
    )
    resnet.init_weights()

    sizes = [tuple(stage.shape[2:]) for stage in resnet(torch.zeros(1, 3, 96, 144))]

    assert sizes == [(24, 36), (12, 18), (6, 9), (4, 6)]
    for copied, original in zip(
        resnet.branch.parameters(), resnet.layer3.parameters(), strict=True
    ):
        assert torch.equal(copied, original) and copied.data_ptr() != original.data_ptr()


@pytest.mark.parametrize(("depth", "style"), [(18, "pytorch"), (50, "caffe")])
def test_no_1x1_convolution_has_a_stride_and_the_values_are_mmdets(depth, style):
    """With AVX-512, the backward pass of a strided one on 8 channels corrupts the heap."""
    torch.manual_seed(0)
    settings = {"depth": depth, "style": style, "base_channels": 8, "zero_init_residual": False}
    ours, theirs = (
        MODELS.build({"type": "BranchedResNet", "levels": [24], **settings}),
        ResNet(**settings),
    )
    theirs.load_state_dict(ours.state_dict(), strict=False)
    # In float32, fifty layers turn rounding into a percent of the gradient on some processors.
    images = torch.randn(2, 3, 99, 141, dtype=torch.float64)

    maps = [network.double()(images)[2] for network in (ours, theirs)]
    sum(item.sum() for item in maps).backward()

    layers = [layer for layer in ours.modules() if getattr(layer, "kernel_size", 0) == (1, 1)]
    assert {layer.stride for layer in layers} == {(1, 1)}
    torch.testing.assert_close(*maps, atol=5e-3, rtol=1e-3)
    gradients = ours.conv1.weight.grad, theirs.conv1.weight.grad
    assert torch.dist(*gradients) < 1e-2 * gradients[1].norm()
