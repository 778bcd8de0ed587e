import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

from sampfx.errors import InputError
from sampfx.evaluation.measurements import MEASURES, measure_masks
from sampfx.structures.masks import CompactMasks

# scikit-image's names, where they differ.
THEIRS = {
    "centroid_x": "centroid-1",
    "centroid_y": "centroid-0",
    "bbox_left": "bbox-1",
    "bbox_top": "bbox-0",
    "bbox_right": "bbox-3",
    "bbox_bottom": "bbox-2",
    "equivalent_diameter": "equivalent_diameter_area",
    "mean_red": "intensity_mean-0",
    "mean_green": "intensity_mean-1",
    "mean_blue": "intensity_mean-2",
}


@pytest.mark.parametrize("pixel_size", [1, 0.25])
@pytest.mark.parametrize("smoothness", [0, 1, 3])
def test_each_measure_is_that_of_scikit_image(smoothness, pixel_size):
    random = np.random.default_rng(smoothness)
    labels, count = ndimage.label(
        ndimage.gaussian_filter(random.random((50, 70)), smoothness) > 0.5
    )
    labels[labels == count] = 1  # an object in two parts
    colours = random.integers(0, 2**16, (50, 70, 3), np.uint16)
    masks = CompactMasks.from_dense(labels == np.arange(1, count)[:, None, None])

    ours = measure_masks(masks, colours, pixel_size)

    names = {THEIRS.get(name, name).partition("-")[0] for name in MEASURES}
    theirs = regionprops_table(labels, colours, names, spacing=(pixel_size, pixel_size))
    for name in MEASURES:
        unit = pixel_size if name.startswith("bbox") else 1  # which scikit-image leaves in pixels
        np.testing.assert_allclose(ours[name], theirs[THEIRS.get(name, name)] * unit, atol=1e-6)
    at_edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    assert ours["touches_edge"].tolist() == np.isin(np.arange(1, count), at_edge).tolist()


def test_overlapping_and_empty_masks_and_unknown_values():
    dense, grey = np.zeros((4, 6, 8), bool), np.full((6, 8, 1), 0.5, np.float32)
    dense[0, 1:5, 1:5] = dense[2, 1:3, 1:3] = dense[3, 1, 1] = True
    grey[1, 1] = np.nan

    table = measure_masks(CompactMasks.from_dense(dense), grey)

    assert table["area"].tolist() == [16, 0, 4, 1] and not table["touches_edge"].any()
    np.testing.assert_array_equal(table["mean_blue"], [0.5, np.nan, 0.5, np.nan])
    assert np.isnan(table["centroid_x"][1])


@pytest.mark.parametrize("pixel_size", [0, -1, np.nan, np.inf, (1, 2), "1"])
def test_a_pixel_size_that_is_no_length_is_refused(pixel_size):
    with pytest.raises(InputError, match="pixel size"):
        measure_masks(CompactMasks.empty(2, 2), np.zeros((2, 2, 3)), pixel_size)
