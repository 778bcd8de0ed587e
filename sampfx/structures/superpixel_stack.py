"""The superpixel maps of one image, and the part of them that a set of masks can reach.

Shapes: L maps of H x W with S superpixels and E directed edges in all; N masks with P candidates.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sampfx.errors import InputError
from sampfx.ops.grids import Grids
from sampfx.ops.masks.bitmasks import offsets_of
from sampfx.ops.superpixels import mask_priors, superpixel_graph
from sampfx.ops.threads import thread_map
from sampfx.structures.masks import CompactMasks
from sampfx.structures.soft_masks import SoftMasks


class Graph(NamedTuple):
    """Superpixel s has the neighbours `others[starts[s]:starts[s + 1]]`, along `lengths` pixels."""

    starts: np.ndarray
    others: np.ndarray
    lengths: np.ndarray


@dataclass(frozen=True)
class Candidates:
    """The superpixels under N windows. Those of window n are at `offsets[n]:offsets[n + 1]`.

    Attributes:
        members: (P,) their ids.
        priors: (P, 2) the means over each of the mask's probability p, and of 4p(1 - p).
        inside: (P,) their pixels within the window.
    """

    offsets: np.ndarray
    members: np.ndarray
    priors: np.ndarray
    inside: np.ndarray

    @cached_property
    def window_indices(self) -> np.ndarray:
        """(P,) the window of each."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def keep(self, chosen: np.ndarray) -> "Candidates":
        """Those that a (P,) bool array marks."""
        index = np.flatnonzero(chosen)
        offsets = np.searchsorted(index, self.offsets)
        return Candidates(offsets, self.members[index], self.priors[index], self.inside[index])

    def chunks(self, size: int) -> list["Candidates"]:
        """Consecutive parts of whole windows with about `size` candidates; one, even of none."""
        cuts = np.searchsorted(self.offsets, np.arange(size, len(self.members), size))
        windows = len(self.offsets) - 1
        parts = []
        for start, stop in pairwise([0, *np.unique(cuts[cuts < windows]), windows]):
            offsets = self.offsets[start : stop + 1]
            own = slice(offsets[0], offsets[-1])
            arrays = self.members[own], self.priors[own], self.inside[own]
            parts.append(Candidates(offsets - offsets[0], *arrays))
        return parts


class SuperpixelStack:
    """Superpixels with ids that are unique over all maps: those of map l start at `firsts[l]`.

    Args:
        maps: (L, H, W) labels, each map from 0.
        rgb: (H, W, 3) uint8.
    """

    def __init__(self, maps: np.ndarray, rgb: np.ndarray) -> None:
        self.maps, rgb = (
            np.require(maps, np.int32, ["C", "W"]),
            np.require(rgb, np.uint8, ["C", "W"]),
        )
        if self.maps.ndim != 3 or rgb.shape != (*self.maps.shape[1:], 3) or self.maps.min() < 0:
            raise InputError(f"{self.maps.shape} are not label maps of an image of {rgb.shape}")
        self.rgb, self.size = rgb, (rgb.shape[0], rgb.shape[1])
        self.counts = self.maps.max((1, 2)).astype(np.int64) + 1
        self.firsts = offsets_of(self.counts)
        self.labels = self.maps + self.firsts[:-1, None, None].astype(np.int32)
        parts = thread_map(
            lambda level: superpixel_graph.describe(self.maps[level], rgb, self.counts[level]),
            range(len(self.maps)),
        )
        self.areas, self.boxes, self.colours, ends = map(np.concatenate, zip(*parts, strict=True))
        self._ends = ends.reshape(self.maps.shape)

    def __len__(self) -> int:
        return len(self.areas)

    @cached_property
    def graph(self) -> Graph:
        def link(level: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            found = superpixel_graph.neighbours(self.maps[level], self.counts[level])
            return found[0], found[1] + self.firsts[level], found[2]

        parts = thread_map(link, range(len(self.maps)))
        degrees, others, lengths = map(np.concatenate, zip(*parts, strict=True))
        return Graph(offsets_of(degrees), others, lengths)

    def candidates(self, masks: SoftMasks) -> Candidates:
        """The superpixels under the windows, each on the map that its mask's level names."""
        arrays = *self._checked(masks), self.labels, self._ends
        return Candidates(*mask_priors.mask_priors(*arrays, len(self)))

    def bilateral(
        self, candidates: Candidates, scores: np.ndarray, low: float, high: float, sigma: float
    ) -> np.ndarray:
        """The (P,) scores after `superpixel_graph.bilateral_step`."""
        arrays = candidates.members, self.graph.starts, self.graph.others, self.colours
        settings = float(low), float(high), float(sigma)
        return superpixel_graph.bilateral_step(scores, candidates.offsets, *arrays, *settings)

    def overlaps(
        self, candidates: Candidates, levels: np.ndarray, masks: CompactMasks, index: np.ndarray
    ) -> np.ndarray:
        """(P,) the pixels of each whole candidate of window n that lie in mask `index[n]`."""
        shared = np.zeros(len(candidates.members), np.int64)
        for mask in np.unique(index):
            box = masks.boxes[mask].astype(int)
            if not masks.areas[mask]:
                continue
            dense = masks[mask].crop(box).to_dense()[0]
            covered = self.labels[
                np.unique(levels[index == mask]), box[1] : box[3], box[0] : box[2]
            ]
            pixels = np.bincount(covered[:, dense].ravel(), minlength=len(self))
            own = index[candidates.window_indices] == mask
            shared[own] = pixels[candidates.members[own]]
        return shared

    def join(self, chosen: Candidates, levels: np.ndarray) -> CompactMasks:
        """Each window's candidates, whole, as one mask."""
        lists = levels, chosen.offsets, chosen.members
        return CompactMasks.from_segments(self.labels, self.boxes, *lists)

    def paste(
        self, masks: SoftMasks, candidates: Candidates, thresholds: np.ndarray
    ) -> CompactMasks:
        """Paste with (P,) thresholds on the logits of the candidates' pixels, and 0 elsewhere."""
        changes = candidates.offsets, candidates.members, thresholds.astype(np.float32)
        arrays = *self._checked(masks), self.labels
        return CompactMasks(mask_priors.paste_corrected(*arrays, len(self), *changes), *self.size)

    def _checked(self, masks: SoftMasks) -> tuple[Grids, np.ndarray, np.ndarray]:
        if ((masks.levels < 0) | (masks.levels >= len(self.maps))).any():
            raise InputError(f"every mask must lie on one of the {len(self.maps)} maps")
        return masks.grids, masks.windows, masks.levels
