import numpy as np
import pytest

from sampfx.evaluation.superpixels import measure
from sampfx.ops.superpixels.etps import etps_labels
from sampfx.ops.superpixels.regions import connected_parts


def slow_energy(labels, colours, compactness, smoothness):
    step = (labels.size / (labels.max() + 1)) ** 0.5
    points = np.dstack([colours, *np.indices(labels.shape) * compactness / step])
    groups = (points[labels == label] for label in range(labels.max() + 1))
    pairs = [
        (labels[1:], labels[:-1]),
        (labels[:, 1:], labels[:, :-1]),
        (labels[1:, 1:], labels[:-1, :-1]),
        (labels[1:, :-1], labels[:-1, 1:]),
    ]
    spread = sum(((group - group.mean(0)) ** 2).sum() for group in groups)
    return spread + smoothness * sum((a != b).sum() for a, b in pairs)


@pytest.mark.parametrize("seed", range(20))
def test_exact_connected_and_never_too_small(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 60, 2)
    count = int(np.exp(rng.uniform(0, np.log(height * width))))
    colours = rng.uniform(0, 100, (height, width, 3))
    labels = etps_labels(colours, count, 1, seed % 3, 0.25, 6)
    start = etps_labels(colours, count, 1, 0, 0.25, 0)
    assert len(np.unique(labels)) == labels.max() + 1 == connected_parts(labels).max() + 1 == count
    floor = np.minimum(np.bincount(start.ravel()), 0.25 * labels.size / count)
    assert (np.bincount(labels.ravel()) >= floor).all()


@pytest.mark.parametrize("smoothness", [0, 300])
def test_every_sweep_of_pixels_lowers_the_energy(smoothness):
    colours = np.random.default_rng(0).uniform(0, 100, (21, 27, 3))
    maps = [etps_labels(colours, 60, 20, smoothness, 0.25, sweeps) for sweeps in range(4)]
    assert (np.diff([slow_energy(labels, colours, 20, smoothness) for labels in maps]) < 0).all()


def test_follows_a_slanted_edge():
    rows, columns = np.indices((60, 80))
    side = 2 * rows + 11 > columns * 1.3
    colours = side[..., None] * np.array([50.0, 20, 0])
    grid, labels = (etps_labels(colours, 30, 4, 0, 0.1, sweeps) for sweeps in (0, 8))
    assert measure(labels, side).ue < 0.1 * measure(grid, side).ue
