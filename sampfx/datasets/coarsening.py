"""Spoil masks in the ways that segmenters and annotators do, to teach a refiner.

Each kind takes the (H, W) bool pixels around one object, which is not empty, and returns others.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches


def on_grid(pixels: np.ndarray, cells: int, smooth: bool = True) -> np.ndarray:
    """Reduce a mask to `cells` x `cells` in its box, and enlarge it, bilinearly or in blocks."""
    left, top, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    grid = cv2.resize(pixels[box].astype(np.float32), (cells, cells), interpolation=cv2.INTER_AREA)
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT
    coarse = np.zeros_like(pixels)
    coarse[box] = cv2.resize(grid, (width, height), interpolation=method) >= 0.5
    return coarse


def as_polygon(pixels: np.ndarray, tolerance: float) -> np.ndarray:
    """A mask's outer outlines with few corners, each within `tolerance` pixels of the true one."""
    canvas = pixels.astype(np.uint8)
    outlines = cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = [cv2.approxPolyDP(outline, tolerance, closed=True) for outline in outlines]
    return cv2.fillPoly(np.zeros_like(canvas), corners, (1,)) > 0


def _exact(pixels: np.ndarray, random: Generator) -> np.ndarray:
    return pixels


def _low_resolution(pixels: np.ndarray, random: Generator) -> np.ndarray:
    return on_grid(pixels, round(_log_uniform(random, 4, 24)), smooth=random.random() < 0.6)


def _polygon(pixels: np.ndarray, random: Generator) -> np.ndarray:
    return as_polygon(pixels, _size(pixels) * _log_uniform(random, 0.02, 0.15))


def _grown_or_shrunk(pixels: np.ndarray, random: Generator) -> np.ndarray:
    return _depth(pixels) > _size(pixels) * random.uniform(-0.12, 0.08)


def _wavy(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """Smooth, with bulges and missing parts, as a network's masks are."""
    size, cells = _size(pixels), random.integers(3, 10)
    noise = random.standard_normal((cells, cells), np.float32) + random.uniform(-0.5, 0.8)
    waves = cv2.resize(noise, pixels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    depth = _blurred(_depth(pixels), size * random.uniform(0, 0.25))
    return depth + waves * size * _log_uniform(random, 0.015, 0.2) > 0


def _misplaced(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """Stretched over a box that is a little off."""
    height, width = pixels.shape
    spread = _log_uniform(random, 0.02, 0.12)
    scales = np.exp(random.normal(0, spread, 2))
    shifts = (1 - scales) * (width / 2, height / 2) + random.normal(0, spread / 2, 2) * _size(
        pixels
    )
    matrix = np.column_stack([np.diag(scales), shifts])
    return cv2.warpAffine(pixels.astype(np.float32), matrix, (width, height)) >= 0.5


def _blob(pixels: np.ndarray, random: Generator) -> np.ndarray:
    """Little more than the object's place and extent, as from a weak model."""
    moved = _misplaced(pixels, random).astype(np.float32)
    soft = _blurred(moved, _size(pixels) * random.uniform(0.2, 0.8))
    return soft > soft.max() * random.uniform(0.25, 0.55)


KINDS: dict[Callable[[np.ndarray, Generator], np.ndarray], float] = {
    _exact: 0.16,
    _low_resolution: 0.24,
    _polygon: 0.1,
    _grown_or_shrunk: 0.08,
    _wavy: 0.2,
    _misplaced: 0.08,
    _blob: 0.14,
}


def coarsen(masks: CompactMasks, random: Generator) -> CompactMasks:
    """Spoil each mask by one of `KINDS`, drawn with its share. None becomes empty."""
    kinds, degraded = list(KINDS), [masks[:0]]
    for n, area in enumerate(masks.areas):
        (rows, columns), pixels = next(patches(masks[n], margin=round(0.4 * area**0.5) + 2))
        kind = kinds[random.choice(len(kinds), p=list(KINDS.values()))]
        coarse = kind(pixels, random) if area else pixels
        patch = CompactMasks.from_dense((coarse if coarse.any() else pixels)[None])
        left, top = columns.start, rows.start
        degraded.append(patch.crop((-left, -top, masks.width - left, masks.height - top)))
    return CompactMasks.cat(degraded)


def _size(pixels: np.ndarray) -> float:
    return float(np.count_nonzero(pixels)) ** 0.5


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _depth(pixels: np.ndarray) -> np.ndarray:
    """The distance to the outline: positive inside, negative outside."""
    inside, outside = (
        cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3) for part in (pixels, ~pixels)
    )
    return np.minimum(inside, max(pixels.shape)) - outside


def _blurred(values: np.ndarray, width: float) -> np.ndarray:
    box = (2 * int(width / 2) + 1,) * 2
    return cv2.blur(cv2.blur(values, box), box)
