"""Let the teacher find objects and their parts itself, from points."""

import cv2
import numpy as np
from prompts import Answers, View, at_points
from skimage.segmentation import find_boundaries

from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.superpixels.fh import fh_stack

# The points of a grid see the whole view, and so find what is large.
GRID_POINTS = 64
# A superpixel's middle is likelier on a small object than a grid's point, and the sky gets few.
# For each count of superpixels: the side in tokens of the crop that their points see.
CROPS = {100: 64, 320: 20, 1000: 14}
MIN_SCORE, MIN_AREA, MAX_OVERLAP = 0.45, 16, 0.75


def search(decoder: Decoder, view: View, zoomed: View, rgb: np.ndarray) -> Answers:
    """Distinct masks of every granularity, best first. The finest points see the zoomed view."""
    parts = [at_points(decoder, view, _grid(*view.photo, GRID_POINTS), 64, MIN_SCORE)]
    stack = fh_stack(rgb, [*CROPS])
    for labels, side, own in zip(stack, CROPS.values(), (view, view, zoomed), strict=True):
        parts.append(at_points(decoder, own, _middles(labels), side, MIN_SCORE))
    found = Answers.cat(parts, view.photo)
    return found[found.masks.areas >= MIN_AREA].distinct(MAX_OVERLAP)


def _grid(height: int, width: int, count: int) -> np.ndarray:
    """About `count` xy points, with every other row shifted as on a hexagonal grid."""
    rows = max(round((count * height / width) ** 0.5), 1)
    columns = max(round(count / rows), 1)
    y, x = np.mgrid[:rows, :columns].reshape(2, -1)
    return np.stack([(x + 0.25 + y % 2 / 2) * width / columns, (y + 0.5) * height / rows], 1)


def _middles(labels: np.ndarray) -> np.ndarray:
    """(S, 2): the xy point of each superpixel that is furthest from its outline."""
    inner = np.pad(~find_boundaries(labels)[1:-1, 1:-1], 1)
    order = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3).argsort(None)
    deepest = np.zeros(labels.max() + 1, int)
    deepest[labels.ravel()[order]] = order  # the last one written stays
    return np.stack(np.unravel_index(deepest, labels.shape)[::-1], 1) + 0.5
