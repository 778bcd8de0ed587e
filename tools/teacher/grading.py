"""Say what each of the teacher's finds is.

A label is a named object, another whole object, a part or a patch of background. Its score says how
sure that is. What repeats a labelled object is left out.
"""

from dataclasses import dataclass

import numpy as np
from ground import spans_edge
from prompts import Answers

from sampfx.datasets.label_sources import BACKGROUND, NAMED, PART
from sampfx.io.annotations import AnnotatedImage
from sampfx.ops.boxes import centres
from sampfx.structures.masks import CompactMasks

MAX_OVERLAP, MIN_AREA, MIN_SCORE = 0.65, 16, 0.1
# The scores that mean nothing, and certainty.
DETECTOR_SCORES, SAM_SCORES = (0.6, 0.95), (0.33, 0.87)
# COCO's beds and tables. What lies on them is no part of them, though their labels take it in. So
# only a bare one is a whole object.
SURFACES = 65, 67
# A mask under this share of another lies upon it, and is no part of it.
UPON = 0.03


@dataclass(frozen=True)
class Finds:
    """What is new and sure enough in a photograph, with scores from 0 to 1.

    Attributes:
        named: The labelled and the surely detected objects, without the surfaces.
        covered: The labelled surfaces that are not bare.
        is_covered: For each of the detected, whether it is such a surface.
    """

    named: CompactMasks
    covered: CompactMasks
    detected: Answers
    is_covered: np.ndarray
    found: Answers

    @classmethod
    def of(
        cls, image: AnnotatedImage, detected: Answers, categories: np.ndarray, found: Answers
    ) -> "Finds":
        labelled = image.masks()
        detected, kept = _distinct(detected, DETECTOR_SCORES, labelled)
        found, _ = _distinct(found, SAM_SCORES, CompactMasks.cat([labelled, detected.masks]))
        is_surface = np.isin(categories[kept], SURFACES)
        is_thing = ~np.isin([item.category_id for item in image.objects], SURFACES)
        things, surfaces = labelled[is_thing], labelled[~is_thing]
        named = CompactMasks.cat([things, detected.masks[~is_surface & (detected.scores > 0.5)]])
        is_covered = is_surface & _bear(detected.masks, named)
        return cls(named, surfaces[_bear(surfaces, named)], detected, is_covered, found)

    @property
    def apart(self) -> np.ndarray:
        """For each of the found: it is no part of a named object, nor a clump that holds one."""
        masks = self.found.masks
        return masks.intersections(self.named).sum(1) < 0.25 * masks.areas

    def examples(self) -> tuple[CompactMasks, CompactMasks]:
        """Sure objects, and sure ground."""
        return self.named, self.found.masks[self.apart & spans_edge(self.found.masks)]

    def kinds(self, is_ground: np.ndarray) -> list[str]:
        """Of the detected and then of the found, given which of all these look like ground.

        In a wide box SAM may outline what is around the object, so a detection can be ground too.
        """
        masks, scores, apart = self.found.masks, self.found.scores, self.apart
        is_wrong, is_ground = np.split(is_ground, [len(self.is_covered)])
        kinds = np.where(is_ground & apart, BACKGROUND, PART).astype(object)
        pixels, areas, left = masks.intersections(masks), masks.areas, apart & ~is_ground
        # SAM is surest of small and crisp parts, so their wholes need a head start.
        for n in np.argsort(-scores * areas**0.1):
            if left[n] and not _is_clump(n, pixels, scores, left):
                kinds[n] = "object"
                smaller, larger = np.minimum(areas, areas[n]), np.maximum(areas, areas[n])
                left &= (pixels[n] < 0.3 * smaller) | (smaller < UPON * larger)
        return [*np.where(self.is_covered | is_wrong, PART, NAMED).tolist(), *kinds]

    def outlines(self, redrawn: Answers) -> tuple[Answers, list[str]]:
        """The labelled objects' outlines, and their kinds. A covered surface keeps its own."""
        redrawn = redrawn[redrawn.masks.iou(self.covered).max(1, initial=0) < MAX_OVERLAP]
        covered = Answers(self.covered, np.ones(len(self.covered)))
        both = Answers.cat([redrawn, covered], (self.covered.height, self.covered.width))
        return both, [NAMED] * len(redrawn.masks) + [PART] * len(self.covered)


def _bear(surfaces: CompactMasks, things: CompactMasks) -> np.ndarray:
    """Whether things lie on each surface. Its box counts, since SAM leaves holes for them."""
    middles, boxes = centres(things.boxes), surfaces.boxes[:, None]
    is_upon = ((boxes[..., :2] < middles) & (middles < boxes[..., 2:])).all(2)
    return is_upon @ things.areas > UPON * surfaces.areas


def _is_clump(n: int, pixels: np.ndarray, scores: np.ndarray, left: np.ndarray) -> bool:
    """Whether separate masks that SAM trusts more fill mask n, as apples fill their heap."""
    areas, members = pixels.diagonal(), []
    inside = left & (pixels[n] > 0.8 * areas) & (areas < 0.65 * areas[n]) & (scores > scores[n])
    for k in np.flatnonzero(inside):
        if (pixels[k, members] < 0.2 * np.minimum(areas[k], areas[members])).all():
            members.append(k)
    return pixels[n, members].sum() > 0.75 * areas[n]


def _distinct(
    answers: Answers, limits: tuple[float, float], known: CompactMasks
) -> tuple[Answers, np.ndarray]:
    """The new masks with scores from 0 to 1, and their positions."""
    masks, scores = answers.masks, np.interp(answers.scores, limits, (0, 1))
    new = (masks.iou(known).max(1, initial=0) < MAX_OVERLAP) & (masks.areas >= MIN_AREA)
    index = np.flatnonzero(new & (scores >= MIN_SCORE))
    index = index[masks[index].nms(answers.scores[index], MAX_OVERLAP)]
    return Answers(masks[index], scores[index]), index
