"""The size, place, shape and colour of masks, as scikit-image's `regionprops` defines them.

scikit-image itself needs SciPy, and the two would add a third to the small install. The tests hold
each measure to `regionprops_table`.

Shapes: N masks in an image of H x W.
"""

import math
from numbers import Real

import cv2
import numpy as np

from sampfx.errors import InputError
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import Window, patches

# Each column, with the power of the pixel size that it grows by.
MEASURES = {
    "area": 2,
    "centroid_x": 1,
    "centroid_y": 1,
    "bbox_left": 1,
    "bbox_top": 1,
    "bbox_right": 1,
    "bbox_bottom": 1,
    "axis_major_length": 1,
    "axis_minor_length": 1,
    "equivalent_diameter": 1,
    "perimeter": 1,
    "mean_red": 0,
    "mean_green": 0,
    "mean_blue": 0,
}
COLUMNS = "object", "class", "score", *MEASURES, "touches_edge"

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
# Benkrid and Crookes' perimeter: a border pixel's code counts its straight and diagonal neighbours
# on the border, and says how long the outline is within that pixel.
_NEIGHBOURS = np.array([[10, 2, 10], [2, 1, 2], [10, 2, 10]], np.float32)
_STEPS = np.zeros(50)
_STEPS[[5, 7, 15, 17, 25, 27]] = 1
_STEPS[[21, 33]] = math.sqrt(2)
_STEPS[[13, 23]] = (1 + math.sqrt(2)) / 2


def check_pixel_size(pixel_size: float) -> None:
    if not (isinstance(pixel_size, Real) and 0 < pixel_size < math.inf):
        raise InputError(f"the pixel size must be a number above 0; got {pixel_size!r}")


def measure_masks(
    masks: CompactMasks, colours: np.ndarray, pixel_size: float = 1.0
) -> dict[str, np.ndarray]:
    """Measure each mask by itself, whether or not it overlaps others.

    Args:
        colours: (H, W, 3) or (H, W, 1) values of any type. NaN is left out of the means.
        pixel_size: The side of a pixel, in the unit of all lengths, positions and areas.

    Returns:
        (N,) float64 for each of `MEASURES`, and the (N,) bool `touches_edge`. An empty mask has an
        area of 0, and NaN for every other measure.
    """
    check_pixel_size(pixel_size)
    table, filled = np.full((len(masks), len(MEASURES)), np.nan), masks.areas > 0
    table[:, 0] = 0
    for n, (window, inside) in zip(np.flatnonzero(filled), patches(masks[filled]), strict=True):
        table[n] = *_geometry(window, inside), *_mean_colour(colours[window], inside)
    table *= float(pixel_size) ** np.array([*MEASURES.values()])
    at_edge = (masks.boxes == (0, 0, masks.width, masks.height)).any(axis=1)
    return dict(zip(MEASURES, table.T.copy(), strict=True)) | {"touches_edge": at_edge & filled}


def axis_lengths(moments: dict[str, float]) -> np.ndarray:
    """The minor and the major axis of the ellipse that has a mask's second moments."""
    spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    return 4 * np.sqrt(np.linalg.eigvalsh(spread).clip(0) / moments["m00"])


def _geometry(window: Window, inside: np.ndarray) -> tuple[float, ...]:
    (rows, columns), pixels = window, inside.astype(np.uint8)
    moments = cv2.moments(pixels, binaryImage=True)
    area = moments["m00"]
    centroid = columns.start + moments["m10"] / area, rows.start + moments["m01"] / area
    box = columns.start, rows.start, columns.stop, rows.stop
    minor, major = axis_lengths(moments)
    return area, *centroid, *box, major, minor, math.sqrt(4 * area / math.pi), _perimeter(pixels)


def _perimeter(pixels: np.ndarray) -> float:
    border = pixels - cv2.erode(pixels, _CROSS, borderValue=0)
    codes = cv2.filter2D(border, -1, _NEIGHBOURS, borderType=cv2.BORDER_CONSTANT)
    return float(_STEPS[codes[border > 0]].sum())


def _mean_colour(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(3,) from (h, w, 3) or (h, w, 1) values, of which (h, w) bool pixels count."""
    if values.dtype != np.uint8:
        values = values.astype(np.float64)
        inside = inside & np.isfinite(values).all(axis=2)
    means = cv2.mean(values, inside.view(np.uint8))[: values.shape[2]]
    return np.broadcast_to(means if inside.any() else np.nan, 3)
