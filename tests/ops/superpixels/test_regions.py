import numpy as np
import pytest

from sampfx.ops.superpixels.regions import connected_parts, fit_count, resize_labels


def slow_merge(labels, image, count, weights):
    labels = connected_parts(labels)
    while len(names := np.unique(labels)) > count:
        own = min((labels == name for name in names), key=lambda m: weights[m].sum())
        around = np.pad(own, 1)
        around = around[2:, 1:-1] | around[:-2, 1:-1] | around[1:-1, 2:] | around[1:-1, :-2]
        labels[own] = min(
            np.unique(labels[around & ~own]),
            key=lambda name: np.linalg.norm(image[labels == name].mean(0) - image[own].mean(0)),
        )
    return connected_parts(labels)


def test_parts_that_touch_at_a_corner_are_apart():
    assert connected_parts(np.array([[0, -1], [-1, 0]])).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("shape", [(9, 13), (1, 40), (40, 1)])
def test_merging_equals_the_slow_way(shape, relative):
    rng = np.random.default_rng(shape[0])
    labels, image = rng.integers(0, 3, shape), rng.integers(0, 256, (*shape, 3), np.uint8)
    weights = rng.uniform(1, 9, shape) if relative else np.ones(shape)
    for count in (1, 5, 12):
        merged = fit_count(labels, image, count, weights if relative else None)
        np.testing.assert_array_equal(merged, slow_merge(labels, image, count, weights))


@pytest.mark.parametrize("count", [3, 10, 57, 220])
def test_splitting_reaches_the_count_and_keeps_the_boundaries(count):
    labels = np.zeros((11, 20), int)
    labels[3:8, 4:15] = 1
    split = fit_count(
        labels,
        np.zeros((11, 20, 3), np.uint8) + 99 * (labels > 0)[..., None].astype(np.uint8),
        count,
    )
    np.testing.assert_array_equal(split, connected_parts(split))
    assert split.max() + 1 == len(set(zip(split.flat, labels.flat, strict=True))) == count


def test_resizing_samples_pixel_centres():
    assert resize_labels(np.arange(6)[None], (2, 2)).tolist() == [[1, 4], [1, 4]]
