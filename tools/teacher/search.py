"""Let the teacher find objects and their parts itself, from points."""

from dataclasses import dataclass

import cv2
import numpy as np
from prompts import Answers, View, at_points
from skimage.segmentation import find_boundaries

from sampfx.models.backbones.sam2_decoder import Decoder
from sampfx.superpixels.fh import fh_stack

MIN_SCORE, MIN_AREA, MAX_OVERLAP = 0.45, 16, 0.75


@dataclass(frozen=True)
class Effort:
    """Where the points lie. A superpixel's middle is likelier on a small object than a grid's is.

    Attributes:
        grid: The points of a grid, which see the whole view and so find what is large.
        crops: For each count of superpixels, the side in tokens of the crop that their points see.
        zoom: Of the view that the last of those see.
    """

    grid: int
    crops: dict[int, int]
    zoom: float


# The thorough search recalls half as many small objects again, and takes three times as long.
EFFORTS = {
    "quick": Effort(30, {100: 22, 480: 8}, 1.0),
    "thorough": Effort(64, {100: 64, 320: 20, 1000: 14}, 1.6),
}


def search(decoder: Decoder, view: View, zoomed: View, rgb: np.ndarray, effort: Effort) -> Answers:
    """Distinct masks of every granularity, best first."""
    parts = [at_points(decoder, view, _grid(*view.photo, effort.grid), 64, MIN_SCORE)]
    stack, views = fh_stack(rgb, [*effort.crops]), [view] * (len(effort.crops) - 1) + [zoomed]
    for labels, side, own in zip(stack, effort.crops.values(), views, strict=True):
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
