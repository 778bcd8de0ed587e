import numpy as np
import pytest
import torch
from skimage import data

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import average, measure
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.io.weights import save_weights
from sampfx.ops.superpixels.pixel_graph import colour_distances
from sampfx.ops.superpixels.regions import connected_parts
from sampfx.superpixels import Scene, deepfh, felzenszwalb_graph, segment, segment_stack
from sampfx.superpixels.deepfh import deepfh_affinities, deepfh_edges, deepfh_stack, load_network
from sampfx.superpixels.deepfh_network import DISTANCES, AffinityNetwork
from sampfx.superpixels.fh import fh_stack

PHOTO = data.coffee()[20:171, 150:353]


def small_network(seed=0, **arguments):
    torch.manual_seed(seed)
    return AffinityNetwork(blocks=(1, 1), width=8, channels=8, **arguments)


def test_alpha_zero_is_fh_exactly():
    assert np.array_equal(segment(PHOTO, "deepfh", 300, alpha=0), segment(PHOTO, "fh", 300))
    papers = {"scales": 60, "min_sizes": 15, "sigma": 0}
    maps = deepfh_stack(PHOTO, [1, 1], alpha=[0, 0.2], **papers)
    assert np.array_equal(maps[0], fh_stack(PHOTO, [1], **papers)[0])
    assert not np.array_equal(maps[0], maps[1])


def test_edge_weights_are_the_papers_blend():
    weights = 0.8 * colour_distances(PHOTO, 1, 4) + 0.2 * deepfh_affinities(PHOTO)
    expected = connected_parts(felzenszwalb_graph(weights, 30 / 255, 20))
    found = deepfh_stack(PHOTO, [1], alpha=0.2, sigma=1, scales=30, min_sizes=20)[0]
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (50, 37)])
@pytest.mark.parametrize("colours", [1, 256])
def test_tiny_thin_and_flat_images(shape, colours):
    image = np.random.default_rng(0).integers(colours, size=(*shape, 3), dtype=np.uint8)
    labels = deepfh_stack(image, [40])[0]
    assert labels.max() + 1 == min(40, labels.size)
    assert np.array_equal(connected_parts(labels), labels)


def test_edges_lie_on_an_outline_and_not_on_texture():
    image = np.random.default_rng(0).integers(80, size=(96, 96, 3), dtype=np.uint8)
    image[:, 45:, 0] += 150
    edges = deepfh_edges(image)
    assert edges.shape == (96, 96)
    assert 0 <= edges.min() <= edges.max() <= 1
    profile = edges.mean(axis=0)
    assert profile.argmax() in (44, 45)
    assert profile.max() > 5 * np.median(profile)


@pytest.mark.parametrize("arguments", [None, {}, {"decoder": "stepwise", "distance": "euclidean"}])
def test_threads_and_autocast_change_no_bit(arguments):
    network = None if arguments is None else small_network(**arguments)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        expected = deepfh_affinities(PHOTO, network)
        with torch.autocast("cpu", torch.bfloat16):
            assert np.array_equal(deepfh_affinities(PHOTO, network), expected)
        torch.set_num_threads(3)
        assert np.array_equal(deepfh_affinities(PHOTO, network), expected)
    finally:
        torch.set_num_threads(before)


def test_tiles_bound_the_networks_input_and_leave_no_seams(monkeypatch):
    image = data.coffee()[:300, :530]
    whole = deepfh_affinities(image)
    monkeypatch.setattr(deepfh, "TILE", 256)
    sides = []
    with load_network().register_forward_pre_hook(lambda _, x: sides.extend(x[0].shape[2:])):
        tiled = deepfh_affinities(image)
    assert max(sides) == 256
    np.testing.assert_allclose(tiled, whole, atol=0.03)


def test_a_scene_runs_the_network_once():
    scene, calls = Scene(PHOTO), []
    with load_network().register_forward_pre_hook(lambda *_: calls.append(1)):
        segment(scene, "deepfh", 50, alpha=1)
        segment(scene, "ea-deepfh", 50, edges="deepfh")
        labels = segment(scene, count=80)
    assert len(calls) == 1
    assert np.array_equal(labels, segment(PHOTO, "deepfh", 80))


def test_distances_by_hand():
    features = torch.tensor([[[2.0, 0.0], [-1.0, 3.0]], [[0.0, 5.0], [0.0, 0.0]]])[None]
    features.requires_grad_()
    angles = DISTANCES["cosine"](features)
    expected = [[[0.5, 0], [1, 0]], [[1, 0.5], [0, 0]], [[0, 0], [0, 0]], [[0, 0.5], [0, 0]]]
    np.testing.assert_allclose(angles[0].detach(), expected, atol=1e-3)
    angles.sum().backward()
    assert features.grad.isfinite().all()
    euclidean = DISTANCES["euclidean"](features).detach()
    assert euclidean[0, 0, 1, 0] == pytest.approx(1 - np.exp(-np.sqrt(16 / 2)))


def test_a_checkpoint_brings_its_architecture_and_is_read_again_when_changed(tmp_path):
    path = tmp_path / "own.safetensors"
    for network in (small_network(), small_network(1, distance="euclidean")):
        save_weights(path, network.state_dict(prefix="network."))
        state = torch.get_rng_state()
        assert np.array_equal(deepfh_affinities(PHOTO, path), deepfh_affinities(PHOTO, network))
        assert torch.equal(torch.get_rng_state(), state)
        assert network.training


def test_bad_weights_and_settings_are_named(tmp_path):
    save_weights(tmp_path / "other.safetensors", {"weight": torch.ones(2)})
    diverged = small_network()
    torch.nn.init.constant_(diverged.decoder.output.bias, np.nan)
    for params, message in [
        ({"weights": tmp_path / "other.safetensors"}, "not a checkpoint of DeepFH"),
        ({"weights": tmp_path / "missing.pth"}, "no such checkpoint"),
        ({"weights": ["a", "b"]}, "one path"),
        ({"weights": diverged}, "NaN"),
        ({"alpha": 1.5}, "alpha"),
    ]:
        with pytest.raises(InputError, match=message):
            deepfh_stack(PHOTO, [10], **params)
    with pytest.raises(InputError, match="cosine"):
        AffinityNetwork(distance="manhattan")


def test_shipped_weights_beat_fh_on_photographs_they_never_saw(shared_data):
    root = shared_data / "bsds500"
    items = read_segmented_images(root / "images/train", root / "groundTruth/train")[48:]
    pairs = [item.read() for item in items]
    plain, deep = (
        average([measure(segment_stack(image, method, [500])[0], truth) for image, truth in pairs])
        for method in ("fh", "deepfh")
    )
    assert deep.br > plain.br
    assert deep.ue < 0.93 * plain.ue
