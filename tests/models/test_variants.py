"""What sets each rejected variant of the thesis apart."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sampfx.datasets.superpixel_maps import SuperpixelGenerator
from sampfx.errors import InputError
from sampfx.models.backbones.branched_resnet import BranchedResNet, StemResNet
from sampfx.models.layers.building import build_part
from sampfx.models.necks.pyramid_variants import DilatedPyramid, ReversePyramid, StemPyramid
from sampfx.models.necks.residual_pyramid import ResidualPyramid
from sampfx.models.refinement.variants import WeightingRefinementHead
from sampfx.models.soams.base import Attention
from sampfx.models.soams.single_soam import SingleSOAMHead
from sampfx.structures.masks import CompactMasks
from sampfx.structures.objects import Objects
from sampfx.structures.windows import Pyramid

LEVELS = [8, 16, 32]
BACKBONE = {"levels": LEVELS, "depth": 18, "base_channels": 4}
NECK = {"levels": LEVELS, "in_channels": [4, 8, 16]}
IMAGE = torch.linspace(-1, 1, 3 * 72 * 100).view(1, 3, 72, 100)


def square(side):
    dense = np.zeros((1, 256, 256), bool)
    dense[0, 28 : 28 + side, 28 : 28 + side] = True
    return Objects.labelled(CompactMasks.from_dense(dense))


def test_the_dilated_conv4_is_s8():
    stages = BranchedResNet(**BACKBONE, strides=(1, 2, 1), dilations=(1, 1, 2))(IMAGE)
    neck = DilatedPyramid(**NECK)
    maps = neck(stages).maps

    assert maps[0] is stages[2]
    assert [item.shape[1:] for item in maps] == [(16, 9, 13), (16, 5, 7), (16, 3, 4)]
    assert neck.channels == [16, 16, 16]
    with pytest.raises(InputError, match="strides"):
        neck(BranchedResNet(**BACKBONE)(IMAGE))


def test_the_reverse_connection_reads_conv3_and_conv4_at_an_odd_size():
    stages = [item.detach().requires_grad_() for item in BranchedResNet(**BACKBONE)(IMAGE)]
    s8 = ReversePyramid(**NECK)(stages).maps[0]
    s8.sum().backward()

    assert s8.shape == stages[1].shape
    assert stages[1].grad.any() and stages[2].grad.any()


@pytest.mark.parametrize("kind", [ResidualPyramid, ReversePyramid])
def test_adapters_narrow_every_level_and_leave_the_fine_map(kind):
    levels = [8, 16, 24, 32, 48]
    stages = BranchedResNet(**BACKBONE | {"levels": levels})(IMAGE)
    neck = kind(levels, NECK["in_channels"], channels=6, adapter_blocks=2)
    pyramid = neck(stages)
    sum(item.sum() for item in pyramid.maps).backward()

    assert neck.channels == [item.shape[1] for item in pyramid.maps] == [6] * 5
    assert pyramid.fine is stages[0]
    assert all(adapter[1].weight.grad.any() for adapter in neck.adapters)


def test_the_stem_is_conv1_before_its_pooling():
    backbone = StemResNet(**BACKBONE)
    pyramid = StemPyramid(**NECK, stem_channels=4)(backbone(IMAGE))

    torch.testing.assert_close(pyramid.fine, backbone.norm1(backbone.conv1(IMAGE)).relu())
    assert pyramid.fine_stride == 2 and pyramid.maps[0].shape[1:] == (8, 9, 13)


def test_one_soam_gives_every_level_the_same_map_and_learns_all_sizes():
    maps = [torch.randn(1, 4, 256 // stride, 256 // stride) for stride in LEVELS]
    head, pyramid = SingleSOAMHead(LEVELS, [4] * 3), Pyramid(maps, LEVELS, maps[0], 8)
    attention = head(pyramid)

    finest, _, coarsest = attention.logits[0].split([33**2, 17**2, 9**2])
    assert torch.equal(coarsest.view(9, 9), finest.view(33, 33)[::4, ::4])
    assert head.loss(pyramid, attention, [square(200)])["loss_soam"] > 0  # it fits S32 alone


def test_class_weighting_is_a_weighted_mean_over_all_points():
    logits, objects, cells = torch.randn(33, 33), square(48), torch.zeros(1, 4, 32, 32)
    sampler = {"negatives_per_positive": None, "positive_weight": 138}
    config = {"type": "SOAMHead", "sampler": sampler, "loss_cls": {"loss_weight": 1}}
    head = build_part(config, levels=[8], in_channels=[4])
    positive = torch.from_numpy(head.assigner.assign(objects, logits.shape, 8)[0])
    errors = F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")

    pyramid, attention = Pyramid([cells], [8], cells, 8), Attention(None, logits.view(1, -1))
    loss = head.loss(pyramid, attention, [objects])["loss_soam"]

    assert positive.sum() == 36
    assert loss == pytest.approx(np.average(errors, weights=1 + 137 * positive), rel=1e-5)


@torch.no_grad()
def test_weighting_multiplies_the_features_before_the_first_layer():
    head, features, priors = (
        WeightingRefinementHead(maps=1, fine_channels=4),
        torch.randn(5, 256),
        torch.rand(5, 1),
    )
    norm, layer = head.from_features
    fused = head._fuse(head.from_features(features), priors)
    assert torch.allclose(fused, layer(priors * norm(features)), atol=1e-5)


def test_true_edges_keep_the_superpixels_edges_and_add_those_of_every_object():
    dense = np.zeros((2, 30, 40), bool)
    dense[0, 5:20, 5:25] = dense[1, 12:26, 18:33] = True
    image = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
    (plain,) = SuperpixelGenerator("fh", [6])(image, {})
    generator = SuperpixelGenerator("fh", [6], true_edges=True)

    (cut,) = generator(image, {"gt_masks": CompactMasks.from_dense(dense)})

    for axis in (1, 2):
        edges = np.diff(np.stack([plain, *dense]), axis=axis).any(0)
        assert np.array_equal(np.diff(cut[None], axis=axis)[0] != 0, edges)
    with pytest.raises(InputError, match="ground truth"):
        generator(image, {})
