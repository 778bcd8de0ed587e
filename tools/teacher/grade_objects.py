"""Join the teacher's finds into one file of model labels, and say what each is.

A label is a named object, another whole object, a part or a patch of background. Its score says how
sure that is. What repeats a labelled object is left out.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from ground import Ground, spans_edge
from photographs import Photographs, parse
from prompts import Answers, View
from tqdm import trange

from sampfx.datasets.label_sources import BACKGROUND, NAMED, PART
from sampfx.io.annotations import AnnotatedImage, read_annotations
from sampfx.io.paired_results import pair_results
from sampfx.io.result_writing import to_records, write_results
from sampfx.io.results import ImageResults, read_results
from sampfx.structures.masks import CompactMasks

MAX_OVERLAP, MIN_AREA, MIN_SCORE = 0.65, 16, 0.1
# For each of the teacher's files, the scores that mean nothing, and certainty.
SCORES = {"detected": (0.55, 0.92), "found": (0.33, 0.87)}
# COCO's beds and tables. What lies on them is no part of them.
SURFACES = 65, 67
# A mask under this share of another lies upon it, and is no part of it.
UPON = 0.03
# The photographs from which the look of the ground is learnt.
EXAMPLES = 700


@dataclass(frozen=True)
class Finds:
    """What is new and sure enough in a photograph, with scores from 0 to 1.

    Attributes:
        named: The labelled and the surely detected objects, without the surfaces.
        is_surface: For each of the detected.
    """

    named: CompactMasks
    detected: Answers
    is_surface: np.ndarray
    found: Answers

    @classmethod
    def of(cls, image: AnnotatedImage, results: dict[str, ImageResults]) -> "Finds":
        labelled = image.masks()
        detected, categories = _distinct(results, "detected", labelled)
        found, _ = _distinct(results, "found", CompactMasks.cat([labelled, detected.masks]))
        is_surface = np.isin(categories, SURFACES)
        things = labelled[~np.isin([item.category_id for item in image.objects], SURFACES)]
        named = CompactMasks.cat([things, detected.masks[~is_surface & (detected.scores > 0.5)]])
        return cls(named, detected, is_surface, found)

    @property
    def apart(self) -> np.ndarray:
        """For each of the found: it is no part of a named object, nor a clump that holds one."""
        masks = self.found.masks
        return masks.intersections(self.named).sum(1) < 0.25 * masks.areas

    def examples(self) -> tuple[CompactMasks, CompactMasks]:
        """Sure objects, and sure ground."""
        return self.named, self.found.masks[self.apart & spans_edge(self.found.masks)]

    def kinds(self, is_ground: np.ndarray) -> np.ndarray:
        """Of the found."""
        masks, scores, apart = self.found.masks, self.found.scores, self.apart
        kinds = np.where(is_ground & apart, BACKGROUND, PART).astype(object)
        pixels, areas, left = masks.intersections(masks), masks.areas, apart & ~is_ground
        # SAM is surest of small and crisp parts, so their wholes need a head start.
        for n in np.argsort(-scores * areas**0.1):
            if left[n] and not _is_clump(n, pixels, scores, left):
                kinds[n] = "object"
                smaller, larger = np.minimum(areas, areas[n]), np.maximum(areas, areas[n])
                left &= (pixels[n] < 0.3 * smaller) | (smaller < UPON * larger)
        return kinds


def _is_clump(n: int, pixels: np.ndarray, scores: np.ndarray, left: np.ndarray) -> bool:
    """Whether separate masks that SAM trusts more fill mask n, as apples fill their heap."""
    areas, members = pixels.diagonal(), []
    inside = left & (pixels[n] > 0.8 * areas) & (areas < 0.65 * areas[n]) & (scores > scores[n])
    for k in np.flatnonzero(inside):
        if (pixels[k, members] < 0.2 * np.minimum(areas[k], areas[members])).all():
            members.append(k)
    return pixels[n, members].sum() > 0.75 * areas[n]


def _distinct(
    results: dict[str, ImageResults], name: str, known: CompactMasks
) -> tuple[Answers, list]:
    """The new masks of one of the teacher's files, and their categories."""
    if (own := results.get(name)) is None:
        return Answers(known[:0], np.zeros(0)), []
    masks, scores = (
        own.masks(known.height, known.width),
        np.interp(own.scores, SCORES[name], (0, 1)),
    )
    new = (masks.iou(known).max(1, initial=0) < MAX_OVERLAP) & (masks.areas >= MIN_AREA)
    index = np.flatnonzero(new & (scores >= MIN_SCORE))
    index = index[masks[index].nms(own.scores[index], MAX_OVERLAP)]
    return Answers(masks[index], scores[index]), [own.records[n].category_id for n in index]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="what find_objects.py wrote")
    arguments, config = parse(parser)
    photographs, results = Photographs(config), defaultdict(dict)
    annotations = read_annotations(photographs.dataset.ann_file)
    for name in SCORES:
        for image, own in pair_results(
            read_results(f"{arguments.folder}/{name}.json"), annotations
        ):
            results[image.id][name] = own
    images = {image.id: image for image in annotations.images}

    def photograph(n: int) -> tuple[AnnotatedImage, View, Finds]:
        loaded = photographs.dataset[n]
        image, view = images[loaded["img_id"]], photographs.view(loaded, [config.whole_view])
        return image, view, Finds.of(image, results[image.id])

    drawn = map(photograph, np.random.default_rng(0).permutation(len(images))[:EXAMPLES].tolist())
    ground = Ground((view, *finds.examples()) for _, view, finds in drawn)

    def records(n: int) -> list[dict]:
        image, view, finds = photograph(n)
        chances = ground.chances(view, finds.found.masks)
        # A subject that fills the photograph spans its edge too, but does not look like ground.
        is_ground = chances > np.where(spans_edge(finds.found.masks), 0.1, 0.4)
        kinds = [*np.where(finds.is_surface, PART, NAMED), *finds.kinds(is_ground)]
        both = Answers.cat([finds.detected, finds.found], view.photo)
        rows = zip(to_records(image.id, "", both.scores, both.masks), kinds, strict=True)
        return [record | {"category_name": kind} for record, kind in rows]

    write_results(arguments.output, map(records, trange(len(images), mininterval=30)))


if __name__ == "__main__":
    main()
