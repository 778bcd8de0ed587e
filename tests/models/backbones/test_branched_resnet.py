import torch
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
