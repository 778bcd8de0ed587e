import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from sampfx.ops.superpixels.pixel_graph import BAND, NEIGHBOURS, RUN, colour_distances, sort_edges

SHAPES = [(1, 1), (1, 7), (6, 1), (2, 2), (4, 4), (9, 13), (BAND + 1, 2), (3 * BAND + 5, 3)]


def all_edges(directions, height, width):
    for direction, (dy, dx) in enumerate(NEIGHBOURS[:directions]):
        for y, x in np.ndindex(height, width):
            if y + dy < height and 0 <= x + dx < width:
                yield direction, (y, x), (y + dy, x + dx)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [0, 0.1, 0.8, 3])
@pytest.mark.parametrize("directions", [2, 4])
def test_colour_distances_equal_scipy_and_a_loop(shape, sigma, directions):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    smooth = gaussian_filter(image / 255, (sigma, sigma, 0))
    expected = np.zeros((directions, *shape))
    for direction, here, there in all_edges(directions, *shape):
        expected[direction][here] = np.linalg.norm(smooth[here] - smooth[there])
    for given in (image, image / 255):
        np.testing.assert_allclose(colour_distances(given, sigma, directions), expected, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("directions", [2, 4])
def test_edges_are_sorted_stably(shape, directions):
    weights = np.random.default_rng(1).choice([-0.0, 0.0, 0.25, 3.0], (directions, *shape))
    expected = [
        (weights[direction][here], *(y * shape[1] + x for y, x in (here, there)))
        for direction, here, there in all_edges(directions, *shape)
    ]
    graph = sort_edges(weights)
    found = list(zip(graph.weights, graph.first, graph.second, strict=True))
    assert found == sorted(expected, key=lambda edge: edge[0])
    assert graph.nodes == shape[0] * shape[1]


def test_edges_are_sorted_across_runs():
    rng = np.random.default_rng(2)
    weights = (rng.random((2, 3, RUN)) ** 9).astype(np.float32).astype(np.float64)
    weights[rng.random(weights.shape) < 0.3] = 0.5  # one bin that is longer than a run
    pixels = np.arange(3 * RUN).reshape(3, RUN)
    ends = np.r_[pixels[:, :-1].ravel(), pixels[:-1].ravel()]
    flat = np.r_[weights[0, :, :-1].ravel(), weights[1, :-1].ravel()]
    order = np.argsort(flat, kind="stable")
    graph = sort_edges(weights)
    assert np.array_equal(graph.weights, flat[order])
    assert np.array_equal(graph.first, ends[order])
