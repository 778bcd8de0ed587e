"""The graph of neighbouring pixels, on which FH works.

Edge weights are (D, H, W): at (y, x), plane d holds the weight of the edge to the neighbour at
`NEIGHBOURS[d]`. D is 2 for four neighbours and 4 for eight. Edges that leave the image are ignored.
"""

import itertools

import cv2
import numpy as np
from numba import njit

from sampfx.ops.superpixels.graph_merge import SortedGraph

NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))  # (dy, dx)
BAND = 64  # Rows that `colour_distances` takes at a time, at least.
# Edges are put into 64 bins for each octave of weight, then sorted in runs that fit the cache.
BIN_SHIFT, RUN = 46, 16384


def colour_distances(image: np.ndarray, sigma: float, directions: int) -> np.ndarray:
    """Euclidean distances between neighbours, after Gaussian smoothing as SciPy does it.

    Args:
        image: (H, W, C) uint8, which is read as [0, 1], or float.
        sigma: Width of the Gaussian in pixels; 0 for none.
        directions: D, 2 or 4.

    Returns:
        (D, H, W) float64.
    """
    height, width, _ = image.shape
    unit = 1 / 255 if image.dtype == np.uint8 else 1.0
    radius = int(4 * sigma + 0.5)
    kernel = cv2.getGaussianKernel(2 * radius + 1, sigma, cv2.CV_64F)
    distances = np.empty((directions, height, width))
    # Bands of rows stay in the cache. Margins are smoothed twice, so wide ones need tall bands.
    rows = max(BAND, 16 * radius)
    for start in range(0, height, rows):
        top = max(start - radius, 0)
        band = image[top : start + rows + 1 + radius].transpose(2, 0, 1)
        planes = np.multiply(band, unit, dtype=np.float64, order="C")
        if radius:
            sharp, planes = planes, np.empty_like(planes)
            for source, plane in zip(sharp, planes, strict=True):
                cv2.sepFilter2D(source, -1, kernel, kernel, plane, borderType=cv2.BORDER_REFLECT)
        _fill_distances(planes, top, distances, start, min(start + rows, height))
    return distances


def sort_edges(weights: np.ndarray) -> SortedGraph:
    """Make the graph whose nodes are the pixels, in raster order.

    Weights keep nine digits at 640x480 and seven at 24 megapixels. Ties go by direction, then
    by raster order.

    Args:
        weights: (D, H, W) contiguous float64, finite and not negative. Its memory is reused.
    """
    _, height, width = weights.shape
    pixel_bits = (height * width).bit_length()
    # Floats that are not negative sort as their bits do. With the edge's index in the lowest
    # bits, numpy's vectorised sort does the work of an argsort in a tenth of the time.
    keys, bounds = _binned_keys(weights.view(np.int64), pixel_bits)
    first, second = weights.reshape(-1).view(np.uint32)[: 2 * len(keys)].reshape(2, -1)
    for start, stop in itertools.pairwise(bounds):
        run = slice(start, stop)
        keys[run].sort()
        _unpack_keys(keys[run], width, pixel_bits, first[run], second[run])
    return SortedGraph(first, second, keys.view(np.float64), height * width)


@njit(cache=True, nogil=True)
def _fill_distances(
    planes: np.ndarray, top: int, distances: np.ndarray, start: int, stop: int
) -> None:
    """Rows `start` to `stop`, from (C, rows, W) colours that begin at the row `top`."""
    directions, height, width = distances.shape
    for y in range(start, stop):
        for direction in range(directions):
            dy, dx = NEIGHBOURS[direction]
            distances[direction, y] = 0
            if y + dy == height:
                continue
            left, right = max(-dx, 0), width - max(dx, 0)
            row = distances[direction, y, left:right]
            for plane in planes:
                here, there = plane[y - top, left:right], plane[y - top + dy, left + dx :]
                for x in range(len(row)):
                    row[x] += (here[x] - there[x]) ** 2
            for x in range(len(row)):
                row[x] = np.sqrt(row[x])


@njit(cache=True, nogil=True)
def _binned_keys(bits: np.ndarray, pixel_bits: int) -> tuple[np.ndarray, list[int]]:
    """Every edge's key, in the order of their highest bits; and the bounds of runs to sort."""
    directions, height, width = bits.shape
    weight_mask = 0x7FFF_FFFF_FFFF_FFFF & -(4 << pixel_bits)  # Without the sign, which -0.0 has.
    places = np.zeros(1 << 63 - BIN_SHIFT, np.int64)
    for direction in range(directions):
        dy, dx = NEIGHBOURS[direction]
        for y in range(height - dy):
            for weight in bits[direction, y, max(-dx, 0) : width - max(dx, 0)]:
                places[np.uint64((weight & weight_mask) >> BIN_SHIFT)] += 1
    bounds, count = [0], 0
    for index, size in enumerate(places):
        if count - bounds[-1] >= RUN:
            bounds.append(count)
        places[index] = count
        count += int(size)
    bounds.append(count)

    keys = np.empty(count, np.int64)
    for direction in range(directions):
        dy, dx = NEIGHBOURS[direction]
        for y in range(height - dy):
            edge = direction << pixel_bits | y * width + max(-dx, 0)
            for x, weight in enumerate(bits[direction, y, max(-dx, 0) : width - max(dx, 0)]):
                own = np.uint64((weight & weight_mask) >> BIN_SHIFT)
                keys[np.uint64(places[own])] = weight & weight_mask | edge + x
                places[own] += 1
    return keys, bounds


@njit(cache=True, nogil=True)
def _unpack_keys(
    keys: np.ndarray, width: int, pixel_bits: int, first: np.ndarray, second: np.ndarray
) -> None:
    steps = np.array([dy * width + dx for dy, dx in NEIGHBOURS])
    for edge in range(len(keys)):
        pixel = keys[edge] & ((1 << pixel_bits) - 1)
        first[edge] = pixel
        second[edge] = pixel + steps[keys[edge] >> pixel_bits & 3]
        keys[edge] &= -(4 << pixel_bits)
