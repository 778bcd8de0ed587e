"""Properties of annotated objects that may explain why they are missed (thesis, chapter 8).

Shapes: G objects; P properties.
"""

import math

import cv2
import numpy as np
from skimage.measure import perimeter_crofton

from sampfx.evaluation.measurements import axis_lengths
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

APPEARANCE = ("colour contrast", "textureness")
SHAPE = ("compactness", "convexity", "eccentricity")

SURROUND = 10  # pixels
# Added to each share of a histogram, so that a colour that one side lacks costs a finite amount.
# A share rather than a count, or equal colours would differ by the sizes of their regions.
EMPTY_BIN = 1e-4
TEXTURE_DISTANCES = (1 / 32, 1 / 16, 1 / 8)  # of the square root of the object's area
TEXTURE_ANGLES = (0, math.pi / 4, math.pi / 2, 3 * math.pi / 4)
BINS = 8


def object_properties(masks: CompactMasks, image: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return the (G,) values of each of `APPEARANCE` and `SHAPE`.

    Args:
        image: (H, W, 3) RGB uint8. Without it the appearance is NaN; all else is finite.
    """
    values = np.full((len(masks), len(APPEARANCE + SHAPE)), np.nan)
    for row, (window, mask) in zip(values, patches(masks, SURROUND), strict=True):
        if image is not None:
            row[:2] = colour_contrast(image[window], mask), textureness(image[window], mask)
        row[2:] = shape_properties(mask)
    return dict(zip(APPEARANCE + SHAPE, values.T, strict=True))


def colour_contrast(image: np.ndarray, mask: np.ndarray) -> float:
    """Symmetric KL divergence between the Lab histograms of an object and of its surround.

    Each channel has 16 bins over its 8-bit range. 0 if the object or the surround is empty.
    """
    distances = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    surround = ~mask & (distances <= SURROUND + 1e-3)
    if not (mask.any() and surround.any()):
        return 0.0
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)

    def shares(region: np.ndarray) -> np.ndarray:
        counts = [cv2.calcHist([lab], [n], region.view(np.uint8), [16], [0, 256]) for n in range(3)]
        return np.ravel(counts).astype(np.float64) / np.count_nonzero(region) + EMPTY_BIN

    inside, outside = shares(mask), shares(surround)
    return float((inside - outside) @ np.log(inside / outside))


def textureness(image: np.ndarray, mask: np.ndarray) -> float:
    """The highest contrast of an object's twelve normalised grey-level co-occurrence matrices.

    Both pixels of a pair lie in the object. 0 if there is no such pair.
    """
    # That contrast is the mean squared difference of the pairs, so no matrix is needed.
    # scikit-image's `graycomatrix`, which takes no mask, is the tests' reference.
    grey, side = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), math.sqrt(np.count_nonzero(mask))
    highest = 0.0
    for distance in {max(1, round(share * side)) for share in TEXTURE_DISTANCES}:
        for angle in TEXTURE_ANGLES:
            steps = round(distance * math.sin(angle)), round(distance * math.cos(angle))
            here = tuple(slice(None, -step) if step > 0 else slice(-step, None) for step in steps)
            there = tuple(slice(None, step) if step < 0 else slice(step, None) for step in steps)
            pairs = mask[here] & mask[there]
            if count := np.count_nonzero(pairs):
                squares = cv2.norm(grey[here], grey[there], cv2.NORM_L2SQR, pairs.view(np.uint8))
                highest = max(highest, squares / count)
    return highest


def shape_properties(mask: np.ndarray) -> tuple[float, float, float]:
    """Return compactness, convexity and eccentricity, each in [0, 1], of all parts together.

    An empty mask counts as one pixel.
    """
    if not mask.any():
        return 1.0, 1.0, 0.0
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    area, (minor, major) = moments["m00"], axis_lengths(moments)
    # Crofton's perimeter is right for a disc and never 0, but too short for a few pixels.
    compactness = min(4 * math.pi * area / perimeter_crofton(mask) ** 2, 1)
    eccentricity = math.sqrt(1 - (minor / major) ** 2) if major else 0.0
    return float(compactness), area / _convex_area(mask), eccentricity


def _convex_area(mask: np.ndarray) -> int:
    """scikit-image's `area_convex`, counted by rows and not pixel by pixel."""
    rows = np.flatnonzero(mask.any(1))
    columns = mask[rows].argmax(1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(1)
    ends = np.stack([np.concatenate(columns), np.tile(rows, 2)], 1)
    # The hull goes through the middles of the pixels' sides, so it is measured in half pixels.
    middles = 2 * ends[:, None] + [(-1, 0), (1, 0), (0, -1), (0, 1)]
    hull = cv2.convexHull(middles.reshape(-1, 2).astype(np.int32)).reshape(-1, 2)
    (x, y), (dx, dy) = hull.T.astype(np.int64), (np.roll(hull, -1, 0) - hull).T
    lines = 2 * np.arange(rows[0], rows[-1] + 1)[:, None]
    # A row lies within the hull from its last crossing with a left side to its first with a right.
    left, right = (
        (x[side] * dy[side] + (lines - y[side]) * dx[side]) / (2 * dy[side])
        for side in (dy < 0, dy > 0)
    )
    return int((np.floor(right.min(1)) - np.ceil(left.max(1)) + 1).sum())


def equal_bins(values: np.ndarray, count: int = BINS) -> np.ndarray:
    """Return each value's bin, from 0 for the lowest; -1 for NaN.

    Bins differ in size by one at most, so equal values may be parted, in their order. With fewer
    values than bins, each has its own.
    """
    known = np.flatnonzero(~np.isnan(values))
    bins = np.full(len(values), -1)
    order = known[np.argsort(values[known], kind="stable")]
    bins[order] = np.arange(len(known)) * min(count, len(known)) // max(len(known), 1)
    return bins


def correlations(values: np.ndarray) -> np.ndarray:
    """Return the (P, P) Pearson coefficients of (P, G) values, each over the objects with both.

    NaN where a property does not vary.
    """
    matrix = np.full((len(values), len(values)), np.nan)
    for p, q in np.ndindex(matrix.shape):
        pair = values[[p, q]][:, ~np.isnan(values[p] + values[q])]
        if pair.size and np.ptp(pair, axis=1).all():
            matrix[p, q] = np.corrcoef(pair)[0, 1]
    return matrix
