"""The methods that start from a regular grid: ETPS, SLIC, watershed and SEEDS.

Each takes an (H, W, 3) RGB uint8 image and a count of at most H * W, and returns an (H, W) map of
about that many labels. `segment` makes them connected and exact.
"""

import math

import cv2
import numpy as np

from sampfx.ops.superpixels.etps import etps_labels
from sampfx.superpixels.edges import colour_gradient, opencv_contrib, to_lab
from sampfx.superpixels.parameters import check_choice, check_number, check_whole


def etps(
    image: np.ndarray,
    count: int,
    *,
    compactness: float = 3,
    smoothness: float = 0,
    sigma: float = 0.8,
    min_size: float = 0.1,
    iterations: int = 8,
    colours: str = "lab",
) -> np.ndarray:
    """Extended topology preserving segmentation. Its labels are connected and exact as they are.

    Args:
        compactness: Higher values give more regular shapes. It is the colour distance that costs
            as much as one grid step of distance.
        smoothness: Higher values give shorter borders. It is the cost of two neighbouring pixels
            with different labels, as a squared colour distance.
        sigma: The width of the Gaussian that smooths the image first.
        min_size: No superpixel shrinks below this share of the mean area.
        iterations: The most sweeps for each size of block.
        colours: "lab", or "rgb" (0 to 255) as in the paper.
    """
    check_number("compactness", compactness, 0, 1e6)
    check_number("smoothness", smoothness, 0)
    check_number("sigma", sigma, 0, 100)
    check_number("min_size", min_size, 0, 1)
    check_whole("iterations", iterations, 0, 10**6)
    check_choice("colours", colours, ("lab", "rgb"))
    values = to_lab(image) if colours == "lab" else image.astype(np.float32)
    values = cv2.GaussianBlur(values, (0, 0), sigma) if sigma else values
    return etps_labels(values, count, compactness, smoothness, min_size, iterations)


def slic(
    image: np.ndarray,
    count: int,
    *,
    compactness: float = 5,
    sigma: float = 1,
    min_size: float = 0.25,
    iterations: int = 10,
) -> np.ndarray:
    """scikit-image's SLIC.

    Args:
        compactness: Higher values give more regular shapes. It is the Lab distance that costs as
            much as one grid step of distance.
        sigma: The width of the Gaussian that smooths the image first.
        min_size: SLIC gives fragments below this share of the mean area to an arbitrary neighbour.
            With 0 they are left to the merging by colour.
        iterations: The number of k-means iterations.
    """
    from skimage.segmentation import slic as run  # slow to import

    check_number("compactness", compactness, 1e-3, 1e6)
    check_number("sigma", sigma, 0, 100)
    check_number("min_size", min_size, 0, 1)
    check_whole("iterations", iterations, 1, 10**6)
    return run(
        image.astype(np.float32) / 255,
        _grid_request(image, count),
        compactness,
        int(iterations),
        sigma,
        enforce_connectivity=min_size > 0,
        min_size_factor=min_size,
    )


def watershed(
    image: np.ndarray, count: int, *, compactness: float = 1, sigma: float = 0.5
) -> np.ndarray:
    """scikit-image's watershed on the colour gradient, from markers on a grid.

    Args:
        compactness: Higher values give more regular shapes. It is the Lab gradient that costs as
            much as one grid step of distance.
        sigma: The width of the Gaussian that smooths the image first.
    """
    from skimage.segmentation import watershed as run  # slow to import

    check_number("compactness", compactness, 0, 1e6)
    check_number("sigma", sigma, 0, 100)
    step = math.sqrt(image.shape[0] * image.shape[1] / count)
    markers = _grid_request(image, count)
    return run(colour_gradient(image, sigma), markers, compactness=compactness / step)


def seeds(
    image: np.ndarray,
    count: int,
    *,
    prior: int = 0,
    bins: int = 7,
    block_levels: int = 4,
    iterations: int = 4,
) -> np.ndarray:
    """OpenCV's SEEDS, on Lab colours. Superpixels under 4 pixels wide come from merging alone.

    Args:
        prior: The strength of the 3x3 smoothing of shapes, from 0 to 5.
        bins: The number of histogram bins for each colour channel.
        block_levels: The most block sizes at which labels are updated.
        iterations: How often the labels of single pixels are updated.
    """
    ximgproc = opencv_contrib("SEEDS")
    check_whole("prior", prior, 0, 5)
    check_whole("bins", bins, 2, 16)
    check_whole("block_levels", block_levels, 2, 16)
    check_whole("iterations", iterations, 0, 10**6)
    height, width = image.shape[:2]
    step = min(math.sqrt(height * width / count), height / 4, width / 4)
    if step < 4:  # OpenCV reads out of bounds when its hierarchy does not fit
        return np.arange(height * width).reshape(height, width)
    # OpenCV rounds the step up to a multiple of 2^(levels - 1), so ask for just under such a one.
    unit = 2 ** (int(block_levels) - 1)
    while unit > 2 and (step < 2 * unit or step % unit > 0.1 * step):
        unit //= 2
    request = math.ceil(height * width / (step // unit * unit - unit / 2) ** 2)
    engine = ximgproc.createSuperpixelSEEDS(
        width, height, 3, request, unit.bit_length(), int(prior), int(bins)
    )
    engine.iterate(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), int(iterations))
    return engine.getLabels()


def _grid_request(image: np.ndarray, count: int) -> int:
    """What to ask of scikit-image, whose grids have whole steps, to get at least the count."""
    from skimage.util import regular_grid

    shape = image.shape[:2]
    request = count
    while request < math.prod(shape):
        if math.prod(np.broadcast_to(0, shape)[regular_grid(shape, request)].shape) >= count:
            return request
        request = math.ceil(request * 1.02)
    return math.prod(shape)
