"""How the regions of one labelling fall on the superpixels of another."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Regions(NamedTuple):
    """R sets of pixels, which may overlap, as runs in the flattened image."""

    starts: np.ndarray
    stops: np.ndarray
    offsets: np.ndarray  #: (R + 1,) region r has the runs `offsets[r]:offsets[r + 1]`
    areas: np.ndarray  #: (R,)

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> "Regions":
        """One region for each value of an (H, W) map that is not negative, in rising order."""
        flat = labels.ravel()
        starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
        stops = np.append(starts[1:], flat.size)
        order = np.argsort(flat[starts], kind="stable")
        order = order[flat[starts[order]] >= 0]
        starts, stops = starts[order], stops[order]
        _, region, runs = np.unique(flat[starts], return_inverse=True, return_counts=True)
        offsets = np.concatenate([[0], np.cumsum(runs)])
        return cls(starts, stops, offsets, np.bincount(region, stops - starts).astype(np.int64))

    @classmethod
    def from_patch(cls, pixels: np.ndarray, corner: int, width: int) -> "Regions":
        """The region of (h, w) bool pixels, if it has any.

        Args:
            corner: The position of their first pixel in a flattened image of this `width`.
        """
        rows, columns = np.nonzero(np.diff(pixels, prepend=False, append=False))
        starts, stops = (corner + rows * width + columns).reshape(-1, 2).T
        if not len(starts):
            return cls.cat([])
        return cls(starts, stops, np.array([0, len(starts)]), (stops - starts).sum(keepdims=True))

    @classmethod
    def cat(cls, parts: "list[Regions]") -> "Regions":
        """The regions of all parts, in order."""
        none = [np.zeros(0, np.int64)]
        runs = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(
            np.concatenate(none + [part.starts for part in parts]),
            np.concatenate(none + [part.stops for part in parts]),
            np.cumsum(runs),
            np.concatenate(none + [part.areas for part in parts]),
        )


class RegionOverlaps(NamedTuple):
    """The P pairs of a region and a superpixel that share pixels, grouped by region."""

    superpixels: np.ndarray  #: (P,)
    inside: np.ndarray  #: (P,) shared pixels
    offsets: np.ndarray  #: (R + 1,)


def overlaps(regions: Regions, labels: np.ndarray) -> RegionOverlaps:
    """Count the pixels that each region shares with each superpixel of an (H, W) map from 0."""
    flat = np.array(labels, np.int32).ravel()
    if flat.min() < 0 or regions.stops.max(initial=0) > flat.size:
        raise ValueError("labels must not be negative, and must cover the regions")
    count = int(flat.max()) + 1
    room = int(np.minimum(regions.areas, count).sum())
    return RegionOverlaps(
        *_count(regions.starts, regions.stops, regions.offsets, flat, count, room)
    )


@njit(cache=True, nogil=True)
def _count(
    starts: np.ndarray,
    stops: np.ndarray,
    runs: np.ndarray,
    labels: np.ndarray,
    count: int,
    room: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    superpixels = np.empty(room, np.int64)
    inside = np.empty(room, np.int64)
    offsets = np.zeros(len(runs), np.int64)
    tally = np.zeros(count, np.int64)
    pairs = 0
    for region in range(len(runs) - 1):
        for run in range(runs[region], runs[region + 1]):
            for pixel in range(starts[run], stops[run]):
                label = labels[pixel]
                if tally[label] == 0:
                    superpixels[pairs] = label
                    pairs += 1
                tally[label] += 1
        for pair in range(offsets[region], pairs):
            inside[pair] = tally[superpixels[pair]]
            tally[superpixels[pair]] = 0
        offsets[region + 1] = pairs
    return superpixels[:pairs], inside[:pairs], offsets


def boundaries(labels: np.ndarray) -> np.ndarray:
    """Mark the pixels of an (H, W) map that have another label among their 4 neighbours.

    A negative label means unknown: such a pixel is no boundary and makes none.
    """
    known = labels >= 0
    across = (labels[:, 1:] != labels[:, :-1]) & known[:, 1:] & known[:, :-1]
    down = (labels[1:] != labels[:-1]) & known[1:] & known[:-1]
    marked = np.zeros(labels.shape, bool)
    marked[:, 1:] = across
    marked[:, :-1] |= across
    marked[1:] |= down
    marked[:-1] |= down
    return marked
