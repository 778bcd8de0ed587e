import numpy as np
import pytest
import torch
import torch.nn.functional as F

from sampfx.ops.superpixels.sparse_product import product_with_torch, sparse_product
from sampfx.ops.superpixels.superpixel_pooling import pool_superpixels


def pool_through_pixels(features, labels, cell):
    ys, xs = (
        2 * (torch.arange(pixels) + 0.5) / (side * cells) - 1
        for pixels, side, cells in zip(labels.shape, cell, features.shape[:2], strict=True)
    )
    grid = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1)[None]
    maps = features.permute(2, 0, 1)[None]
    pixels = F.grid_sample(maps, grid, padding_mode="border", align_corners=False)[0]
    members = F.one_hot(torch.from_numpy(labels).long().flatten()).float()
    return members.T @ pixels.flatten(1).T / members.sum(0).clamp(min=1)[:, None]


@pytest.mark.parametrize("seed", range(8))
def test_pooling_and_its_gradient_equal_the_way_through_pixels(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 12, random.integers(1, 30, 2), dtype=np.int32)
    features = torch.tensor(random.normal(size=(*random.integers(1, 9, 2), 3)), dtype=torch.float32)
    features.requires_grad_()
    cell = tuple(random.uniform(0.6, 6, 2))

    ours, theirs = (
        pool(features, labels, cell) for pool in (pool_superpixels, pool_through_pixels)
    )

    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    weights = torch.randn_like(ours)
    gradients = [torch.autograd.grad((r * weights).sum(), features) for r in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


def test_the_sparse_product_has_both_gradients():
    torch.manual_seed(0)
    rows, columns = torch.randint(7, (40,)), torch.randint(5, (40,))
    inputs = torch.randn(40, requires_grad=True), torch.randn(5, 19, requires_grad=True)

    ours, theirs = (f(rows, columns, *inputs, 8) for f in (sparse_product, product_with_torch))

    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(result.square().sum(), inputs) for result in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
