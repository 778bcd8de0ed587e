"""Which of an image's proposals are its objects, for a model without object scores or a threshold.

Masks are compared with those that they overlap, and with the image's clearest objects. Those set
the threshold too, since the level of the scores differs between models and scenes.

Shapes: N masks with (N,) scores.
"""

from dataclasses import dataclass

import numpy as np

from sampfx.inference.objects.overlaps import SAME, UPON, Overlaps
from sampfx.structures.masks import CompactMasks

# Under this share of the best, nothing is considered.
FLOOR = 0.15
# An image's clearest objects have this share of the typical merit. They stay, unless even they are
# faint. What a model finds in an empty image is noise, however much of it there is.
CLEAR, FAINT, NOISE = 0.75, 0.25, 0.12
# Two sizes are alike within about this factor on the area. So few objects say little of a scene.
ALIKE, FEW = 2.25, 5


@dataclass(frozen=True)
class Rule:
    """The constants of the choice. A mask's merit is its score, changed by the first three.

    Attributes:
        agreement: The weight of its copies' scores, of which soft NMS has left a part.
        border: A mask that runs along this share of the image's edge has no merit.
        conformity: The more an image's clearest objects are of one size, the more it costs to be
            of another, as the gaps between them and their clumps are.
        member: A mask is a clump if two or more in it have this share of its merit, and together
            `cover` this share of it; or if it holds a `crowd` of masks as good as itself.
        upon: A mask under this share of another's area lies upon it, and is no part of it, if it
            has a share of `upon_merit` of the other's merit.
        level: The threshold is `level * merit ** follows / count ** eases`, from the typical merit
            and the count of the image's clearest objects. Among many, a faint one is likelier.
    """

    agreement: float = 0.2
    border: float = 0.5
    conformity: float = 0.5
    member: float = 0.38
    cover: float = 0.7
    crowd: float = 4.0
    upon: float = UPON
    upon_merit: float = 0.7
    level: float = 0.48
    follows: float = 0.4
    eases: float = 0.2


RULE = Rule()


def likely_objects(
    masks: CompactMasks, scores: np.ndarray, min_score: float | None = None, rule: Rule = RULE
) -> np.ndarray:
    """The positions of the objects among masks that are not empty. They may still overlap.

    Args:
        min_score: Takes the place of the image's own threshold.
    """
    foreground = (1 - (_border_shares(masks) / rule.border) ** 2).clip(min=0)
    least = FLOOR * (scores * foreground).max(initial=0) if min_score is None else min_score
    index = np.flatnonzero((scores >= least) & (scores * foreground > 0))
    if not len(index):
        return index
    overlaps, scores = Overlaps(masks[index]), scores[index]
    merits = (
        scores * foreground[index] * (_with_copies(overlaps, scores) / scores) ** rule.agreement
    )
    first = _settle(overlaps, merits, rule)
    clear = first[merits[first] >= CLEAR * _typical(merits[first])]
    merits = merits * _conformities(overlaps.areas, clear) ** rule.conformity
    chosen = _settle(overlaps, merits, rule)
    if min_score is None:
        chosen = chosen[merits[chosen] >= _threshold(merits[chosen], rule)]
    return index[chosen]


def _border_shares(masks: CompactMasks) -> np.ndarray:
    """(N,) of a line just inside the image's edge, since masks often stop short of it."""
    height, width = masks.height, masks.width
    x, y = width // 100, height // 100
    lines = [(0, top, width, top + 1) for top in (y, height - y - 1)]
    lines += [(left, 0, left + 1, height) for left in (x, width - x - 1)]
    return np.sum([masks.crop(line).areas for line in lines], 0) / (2 * (height + width))


def _with_copies(overlaps: Overlaps, scores: np.ndarray) -> np.ndarray:
    """(N,) the sum of each mask's score and those of its copies."""
    first, second, pixels = overlaps.first, overlaps.second, overlaps.pixels
    same = pixels > SAME * (overlaps.areas[first] + overlaps.areas[second] - pixels)
    return np.bincount(first, same * scores[second], len(scores))


def _conformities(areas: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """(N,) about 1 for a size that the clear objects have, and for any if theirs are all unlike."""
    # Sizes are rounded to a hundredth of a step, so the table does not grow with the count.
    steps, which = np.unique((np.log(areas) / np.log(ALIKE)).round(2), return_inverse=True)
    counts = np.bincount(which[clear], minlength=len(steps))
    peers = (np.exp(-((steps[:, None] - steps) ** 2) / 2) @ counts)[which]
    evenness = (peers[clear].mean() - 1) / (len(clear) + FEW)
    return ((peers + FEW) / (peers[clear].max() + FEW)) ** evenness


def _settle(overlaps: Overlaps, merits: np.ndarray, rule: Rule) -> np.ndarray:
    """Take the best mask unless it is a clump, drop its copies, parts and clumps, and repeat."""
    areas = overlaps.areas

    def is_stacked(n: int, others: np.ndarray) -> np.ndarray:
        ratios = np.minimum(areas[others] / areas[n], areas[n] / areas[others])
        return (ratios < rule.upon) & (merits[others] >= rule.upon_merit * merits[n])

    def is_clump(n: int, members: np.ndarray) -> bool:
        """Whether the members explain mask n about as well as it does itself."""
        if len(members := members[merits[members] >= rule.member * merits[n]]) < 2:
            return False
        # The power lets only members that are nearly as good count towards a crowd.
        crowd, (others, pixels) = ((merits[members] / merits[n]) ** 4).sum(), overlaps.near(n)
        covered = pixels[np.searchsorted(others, members)].sum()
        return covered >= rule.cover * areas[n] or crowd >= rule.crowd

    return overlaps.owners(merits, is_stacked, is_clump)


def _typical(merits: np.ndarray) -> float:
    return np.average(merits, weights=(merits / merits.max()) ** 3)


def _threshold(merits: np.ndarray, rule: Rule) -> float:
    typical = _typical(merits)
    clear = CLEAR * typical
    threshold = rule.level * typical**rule.follows / np.sum(merits >= clear) ** rule.eases
    return max(min(threshold, max(clear, FAINT)), NOISE)
