"""Masks as polygons. A polygon is (V, 2) x, y; pixel (x, y) covers [x, x + 1) x [y, y + 1).

Readers fill polygons in two ways, so there are two tracings: `trace_polygons` for those that take
the pixels whose centres lie inside, and `trace_inclusive` for those that take the outline's too.
"""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

# Pixels. A traced outline passes no pixel's centre more closely than 0.35.
MIN_TOLERANCE = 0.3
# Of a part's area over its perimeter. Large parts lose their stairs at about 1 % of IoU.
TOLERANCE = 0.03
# Just short of a pixel's centre, so that truncating and rounding both give that pixel.
CENTRE = 0.49


def trace_polygons(mask: np.ndarray) -> list[np.ndarray]:
    """Return a polygon for each 4-connected part of an (H, W) mask, to be filled as COCO's are.

    A hole is joined to its part's outline by a cut of no width, so it stays a hole. An empty mask
    has no polygon.
    """
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    points, ends = _follow_sides(padded)
    if len(ends) <= 1:
        return [_outline([points], cv2.countNonZero(padded))] if len(ends) else []
    _, labels, stats, _ = cv2.connectedComponentsWithStats(padded, connectivity=4)
    parts = defaultdict(list)
    for ring in np.split(points, ends[:-1]):
        x, y = ring[0]  # on the top side of a pixel of its part
        parts[labels[int(y) + 1, int(x) + 1]].append(ring)
    return [_outline(rings, stats[n, cv2.CC_STAT_AREA]) for n, rings in parts.items()]


def trace_inclusive(mask: np.ndarray) -> np.ndarray:
    """Return one polygon for an (H, W) mask that is not empty, to be filled by `cv2.fillPoly`.

    That paints every pixel on the outline, so this one runs through the mask's outermost pixels.
    It also paints the lines that join parts, so a part is left out if it is smaller than its line.
    """
    pixels = mask.astype(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    rings = [contour[:, 0].astype(np.float64) for contour in contours]
    if len(rings) == 1:
        polygon = _corners(rings[0])
        # Below a pixel, simplifying only moves the outline.
        if (tolerance := TOLERANCE * cv2.countNonZero(pixels) / len(rings[0])) >= 1:
            polygon = _simplify(polygon, tolerance)
        return polygon + CENTRE
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels, connectivity=8)
    parts = defaultdict(list)
    for ring in rings:
        parts[labels[int(ring[0, 1]), int(ring[0, 0])]].append(ring)
    outlines = {n: join_polygons(some) for n, some in parts.items()}
    areas = stats[:, cv2.CC_STAT_AREA]
    joined = outlines.pop(max(outlines, key=areas.__getitem__))
    # The nearest first, since they shorten the way to the others.
    for n in sorted(outlines, key=lambda n: _nearest(joined, outlines[n])[2]):
        here, there, _ = _nearest(joined, outlines[n])
        if np.abs(joined[here] - outlines[n][there]).max() - 1 <= areas[n]:
            joined = _splice(joined, here, outlines[n], there)
    return _corners(joined) + CENTRE


def join_polygons(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """Make one polygon of several, by going to each and back between the nearest corners."""
    joined, *others = sorted(polygons, key=len, reverse=True)
    for other in others:
        here, there, _ = _nearest(joined, other)
        joined = _splice(joined, here, other, there)
    return joined


def _splice(joined: np.ndarray, here: int, other: np.ndarray, there: int) -> np.ndarray:
    return np.concatenate([joined[: here + 1], other[there:], other[: there + 1], joined[here:]])


def _outline(rings: list[np.ndarray], area: int) -> np.ndarray:
    tolerance = max(MIN_TOLERANCE, TOLERANCE * area / sum(map(len, rings)))
    return join_polygons([_simplify(ring, tolerance) for ring in rings])


def _simplify(ring: np.ndarray, tolerance: float) -> np.ndarray:
    points = cv2.approxPolyDP(np.ascontiguousarray(ring, np.float32), tolerance, closed=True)[:, 0]
    return (points if len(points) >= 3 else ring).astype(np.float64)


def _corners(ring: np.ndarray) -> np.ndarray:
    """Drop the points that lie between two equal steps. Readers want at least three."""
    steps = np.diff(np.concatenate([ring[-1:], ring, ring[:1]]), axis=0)
    kept = ring[(steps[1:] != steps[:-1]).any(axis=1)]
    return kept if len(kept) >= 3 else np.resize(kept if len(kept) else ring, (4, 2))


@njit(cache=True, nogil=True)
def _nearest(first: np.ndarray, second: np.ndarray) -> tuple[int, int, float]:
    """The positions of the nearest pair of points, and the square of their distance."""
    best = (0, 0, np.inf)
    left, top = second[:, 0].min(), second[:, 1].min()
    right, bottom = second[:, 0].max(), second[:, 1].max()
    for i in range(len(first)):
        x, y = first[i, 0], first[i, 1]
        if max(left - x, x - right, 0) ** 2 + max(top - y, y - bottom, 0) ** 2 >= best[2]:
            continue
        for j in range(len(second)):
            distance = (x - second[j, 0]) ** 2 + (y - second[j, 1]) ** 2
            if distance < best[2]:
                best = (i, j, distance)
    return best


@njit(cache=True, nogil=True)
def _follow_sides(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walk round every part and hole of a mask with an empty border, the mask on the right hand.

    Returns:
        (P, 2) float32, the middle of each pixel side on the way, without the border; and (R,) the
        position at which each ring ends.
    """
    sides = (padded[1:] != padded[:-1]).sum() + (padded[:, 1:] != padded[:, :-1]).sum()
    points, ends = np.empty((sides, 2), np.float32), np.empty(sides // 4, np.int64)
    walked = np.zeros(padded.shape, np.bool_)  # the pixel's top side
    count = rings = 0
    for top in range(1, padded.shape[0] - 1):
        for left in range(1, padded.shape[1] - 1):
            if not padded[top, left] or padded[top - 1, left] or walked[top, left]:
                continue
            # The side of pixel (x, y) that runs along (dx, dy). Outside lies towards (dy, -dx).
            x, y, dx, dy = left, top, 1, 0
            while not (dx == 1 and walked[y, x]):
                walked[y, x] |= dx == 1
                points[count, 0], points[count, 1] = x - 0.5 + dy / 2, y - 0.5 - dx / 2
                count += 1
                if not padded[y + dy, x + dx]:
                    dx, dy = -dy, dx
                elif padded[y + dy - dx, x + dx + dy]:
                    x, y, dx, dy = x + dx + dy, y + dy - dx, dy, -dx
                else:
                    x, y = x + dx, y + dy
            ends[rings] = count
            rings += 1
    return points, ends[:rings]
