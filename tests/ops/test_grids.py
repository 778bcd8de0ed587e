import numpy as np
from scipy import ndimage

from sampfx.ops.grids import Grids, at_pixels, grid_of, stacked


def test_stacked_grids_are_the_rows_of_an_array():
    logits = np.random.default_rng(0).normal(size=(3, 4, 5)).astype(np.float16)[:, ::-1]
    assert np.array_equal([grid_of(stacked(logits), n) for n in range(3)], logits)
    assert stacked(logits[:0]).shapes.shape == (0, 2)


def test_grids_of_several_shapes_are_read_as_scipy_interpolates_them():
    random, shapes = np.random.default_rng(0), np.array([[1, 1], [5, 3], [2, 7]])
    grids = Grids(random.random(30, np.float32), np.array([29, 0, 15]), shapes)
    corners = random.uniform(-5, 10, (3, 2))
    windows = np.hstack([corners, corners + random.uniform(3, 20, (3, 2))])
    xs, ys = random.integers(0, 30, (3, 6)), random.integers(0, 30, (3, 4))

    found = at_pixels(grids, windows, xs, ys)

    for n, ((left, top, right, bottom), (rows, columns)) in enumerate(
        zip(windows, shapes, strict=True)
    ):
        down = (ys[n] + 0.5 - top) / (bottom - top) * rows - 0.5
        across = (xs[n] + 0.5 - left) / (right - left) * columns - 0.5
        places = np.meshgrid(down, across, indexing="ij")
        expected = ndimage.map_coordinates(grid_of(grids, n), places, order=1, mode="nearest")
        np.testing.assert_allclose(found[n], expected, atol=1e-5)
