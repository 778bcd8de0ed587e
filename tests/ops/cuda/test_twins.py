"""Each twin against the CPU's kernel, on images two bands high. The simulator is slow."""

import logging
import pickle

import numpy as np
import pytest
import torch
from sampfx.structures.device_masks import DeviceMasks, paste_logits

from sampfx.ops import cuda
from sampfx.ops.superpixel_pooling import pool_superpixels
from sampfx.structures.masks import CompactMasks
from sampfx.structures.superpixel_stack import SuperpixelStack
from sampfx.superpixels import segment_stack
from sampfx.superpixels.scene import Scene

SIZE = 70, 9
WINDOWS = torch.tensor(
    [[-3, -8, 14, 90], [1.3, 50.2, 7.7, 69.1], [2, 3, 6.4, 20], [20, 0, 30, 9], [4, 4, 4, 9]]
)
LEVELS = torch.tensor([0, 1, 1, 0, 0])


def awkward_masks(height, width=7):
    dense = np.random.default_rng(0).random((8, height, width)) < 0.7
    dense[0], dense[1], dense[2] = False, True, False
    dense[2, -1, 0] = dense[2, 0, 1] = dense[2, -1, -1] = True  # a run goes on in the next column
    dense[3, :, :2] = dense[3, :, -1] = dense[3, :64] = False
    dense[4], dense[5, 64:] = dense[6] & (np.arange(width) > 0), False
    return CompactMasks.from_dense(dense)


def on(device, masks):
    return DeviceMasks(masks.packed, masks.height, masks.width, device)


def superpixels(device="cpu"):
    rgb = np.random.default_rng(0).integers(100, 140, (*SIZE, 3), np.uint8)
    return SuperpixelStack(segment_stack(rgb, "fh", [30, 12]), rgb, device)


def logits(*shape):
    return torch.randn(len(WINDOWS), *shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("height", [1, 64, 70, 129])
def test_rle(device, height):
    masks = awkward_masks(height)
    assert on(device, masks).to_rles() == masks.to_rles()


@pytest.mark.parametrize("height", [64, 65, 70])
@pytest.mark.parametrize("shape", ["cross", "square"])
def test_morphology(device, height, shape):
    masks = awkward_masks(height, 5)[1:6]
    for step in ("opened", "closed"):
        ours, theirs = (getattr(m, step)(shape).to_dense() for m in (on(device, masks), masks))
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("limit", [None, 3])
def test_both_kinds_of_nms(device, limit):
    masks, scores = awkward_masks(70), np.array([0.2, 0.3, 0, 0.9, 0.5, 0.8, 0.5, 0])
    twin = on(device, masks)

    assert np.array_equal(twin.nms(scores, 0.6, limit), masks.nms(scores, 0.6, limit))
    np.testing.assert_allclose(*(m.soft_nms(scores, 0.5, limit) for m in (twin, masks)), rtol=1e-5)


def test_a_pickled_set_needs_no_device(device):
    masks = awkward_masks(70)
    copy = pickle.loads(pickle.dumps(on(device, masks)))
    assert type(copy) is CompactMasks and copy.to_rles() == masks.to_rles()


def test_pasting(device, twins):
    grids = logits(5, 5).bfloat16()
    expected = paste_logits(grids, WINDOWS, SIZE, 0.3)
    twins()
    found = paste_logits(grids.to(device), WINDOWS.to(device), SIZE, 0.3)

    assert isinstance(found, DeviceMasks) and expected.areas[:3].all()
    assert np.array_equal(found.to_dense(), expected.to_dense())


def test_mask_priors(device, twins):
    grids = logits(2, 4, 4).sigmoid()
    expected = superpixels().candidates(grids, WINDOWS, LEVELS)
    twins()
    found = superpixels(device).candidates(*(t.to(device) for t in (grids, WINDOWS, LEVELS)))

    order = np.lexsort([expected.members, expected.owners])
    assert np.array_equal(found.offsets, expected.offsets)
    assert np.array_equal(found.members, expected.members[order])
    assert np.array_equal(found.inside, expected.inside[order])
    np.testing.assert_allclose(found.priors, expected.priors[order], atol=1e-5)


def test_pasting_with_a_threshold_for_each_superpixel(device, twins):
    grids = logits(4, 4)
    candidates = superpixels().candidates(grids[:, None], WINDOWS, LEVELS)
    candidates = candidates.keep(candidates.members % 3 > 0)
    thresholds = torch.linspace(-1, 1, len(candidates.members))
    expected = superpixels().paste(grids, WINDOWS, LEVELS, candidates, thresholds)
    twins()
    tensors = (tensor.to(device) for tensor in (grids, WINDOWS, LEVELS))
    found = superpixels(device).paste(*tensors, candidates, thresholds.to(device))

    assert np.array_equal(found.to_dense(), expected.to_dense())


@pytest.mark.parametrize("settings", [(0.3, 0.6, 0.02), (2, 3, 0.08)])
def test_the_bilateral_step(device, twins, settings):
    candidates = superpixels().candidates(logits(1, 4, 4).sigmoid(), WINDOWS, LEVELS)
    scores = candidates.priors[:, 0].copy()
    expected = superpixels().bilateral(candidates, scores, *settings)
    twins()

    found = superpixels(device).bilateral(candidates, scores, *settings)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("cell", [(9.5, 4.0), (30.0, 0.7)])
def test_pooling_and_its_gradient_under_autocast(device, twins, cell):
    labels, weights = superpixels().maps[1] * 2, torch.linspace(-1, 1, 46).view(23, 2)

    def run(where):
        features = logits(3, 2).to(where).requires_grad_()
        with torch.autocast(features.device.type, torch.bfloat16):
            pooled = pool_superpixels(features, labels, cell)
        return pooled.cpu(), torch.autograd.grad(pooled, features, weights.to(where))[0].cpu()

    expected = run("cpu")
    twins()
    torch.testing.assert_close(run(device), expected, atol=1e-4, rtol=0)


def test_no_windows_launch_nothing(device, twins):
    twins()
    stack = superpixels(device)
    grids, *windows = (tensor[:0].to(device) for tensor in (logits(4, 4), WINDOWS, LEVELS))
    candidates = stack.candidates(grids[:, None], *windows)
    masks = on(device, stack.paste(grids, *windows, candidates, grids.flatten()))

    assert not len(stack.bilateral(candidates, candidates.priors[:, 0], 0.2, 0.4, 0.08))
    assert masks.opened().to_rles() == masks.to_rles() == [] and not len(masks.nms([], 0.5))


@pytest.mark.parametrize("size", [(1, 1), (2, 30), (41, 37)])
@pytest.mark.parametrize(
    ("method", "params"), [("fh", {"sigma": 0, "min_sizes": 5}), ("fh", {}), ("deepfh", {})]
)
def test_edge_weights_and_their_sort(device, size, method, params):
    rgb = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    scenes = Scene(rgb), Scene(rgb, device=str(device))
    with torch.backends.cudnn.flags(allow_tf32=False):
        expected, found = (segment_stack(scene, method, [20], **params) for scene in scenes)
    assert np.array_equal(found, expected)


def test_a_gpu_without_the_extra_gets_one_line(monkeypatch, caplog):
    monkeypatch.setattr(cuda.importlib.util, "find_spec", lambda _: None)
    with caplog.at_level(logging.WARNING, "sampfx"):
        assert not any(cuda.has_kernels(torch.device("cuda", 99)) for _ in range(3))
    (line,) = caplog.messages
    assert "sampfx[cuda]" in line and "\n" not in line
