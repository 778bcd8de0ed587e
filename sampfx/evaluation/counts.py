"""Results judged as one mask per object: each is a hit or a false positive, at an IoU of 0.5.

Shapes: N results of one image.
"""

from dataclasses import dataclass

import numpy as np

from sampfx.evaluation.figures import Tally
from sampfx.evaluation.matches import MIN_IOU, ImageMatches, ImageProposals, Overlaps
from sampfx.ops.matching import UNMATCHED
from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True, slots=True)
class Count:
    """One image.

    Attributes:
        objects: Without crowds.
        doubles: False positives that fit an object which a better result has taken.
        on_crowds: Other false positives that lie at least half in a crowd region.
    """

    objects: int
    results: int
    hits: int
    doubles: int
    on_crowds: int

    @classmethod
    def of(cls, proposals: ImageProposals, matches: ImageMatches) -> "Count":
        """Every result counts, whatever its score."""
        overlaps = matches.overlaps[matches.kind]
        hits = find_hits(overlaps, matches.crowds, len(proposals.scores))
        fits = np.isin(np.arange(len(hits)), overlaps.ranks[overlaps.ious >= MIN_IOU])
        crowded = on_a_crowd(proposals, matches.kind == "mask")[proposals.order]
        sums = ~matches.crowds, np.ones_like(hits), hits, fits & ~hits, crowded & ~fits
        return cls(*(int(flags.sum()) for flags in sums))

    @property
    def false_positives(self) -> int:
        return self.results - self.hits

    def tally(self) -> Tally:
        """Shares of all results or objects, and then means over the images."""
        return {
            "precision": (self.hits, self.results),
            "recall": (self.hits, self.objects),
            "F1": (2 * self.hits, self.results + self.objects),
            "false_positives": (self.false_positives, 1),
            "count_error": (abs(self.results - self.objects), 1),
            "count_bias": (self.results - self.objects, 1),
        }


def find_hits(overlaps: Overlaps, crowds: np.ndarray, count: int) -> np.ndarray:
    """Return (N,) bool by rank: the result finds an object that no better one has."""
    takers = overlaps.match([~crowds], [MIN_IOU])[0, 0]
    return np.isin(np.arange(count), takers[takers != UNMATCHED])


def false_masks(proposals: ImageProposals, matches: ImageMatches, limit: int) -> CompactMasks:
    """The masks, or filled boxes, of at most `limit` false positives, best first."""
    hits = find_hits(matches.overlaps[matches.kind], matches.crowds, len(proposals.scores))
    return proposals.shapes(proposals.order[~hits][:limit], matches.kind)


def on_a_crowd(proposals: ImageProposals, use_masks: bool = True) -> np.ndarray:
    """Return (N,) bool: half of it lies in one crowd."""
    image, masks, boxes = proposals.image, proposals.masks, proposals.boxes
    if not image.crowds.any():
        return np.zeros(len(boxes), bool)
    if masks is not None and use_masks:
        shared, areas = image.masks()[image.crowds].intersections(masks), masks.areas
    else:
        crowds = image.boxes[image.crowds, None]
        sides = np.minimum(crowds[..., 2:], boxes[:, 2:]) - np.maximum(
            crowds[..., :2], boxes[:, :2]
        )
        shared, areas = sides.clip(0).prod(axis=2), (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return ((shared > 0) & (shared >= MIN_IOU * areas)).any(axis=0)
