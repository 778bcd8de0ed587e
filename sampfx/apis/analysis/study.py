"""Everything that the report is made from: the systems' matches and the objects' properties.

Shapes: G objects of all images, in order, crowds among them.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.counts import Count, false_masks
from sampfx.evaluation.figures import Figures
from sampfx.evaluation.matches import ImageMatches, ImageProposals, Kind, map_results
from sampfx.evaluation.outlines import BestProposals
from sampfx.evaluation.properties import object_properties
from sampfx.evaluation.scoring import ImageScore, Scorer
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import PathLike, read_image
from sampfx.io.ledger import RESULTS_NAME
from sampfx.io.naming import shortest_names
from sampfx.io.results import read_results
from sampfx.ops.threads import thread_map
from sampfx.structures.masks import CompactMasks
from sampfx.visualization.report import Section

USUAL_BUDGET = 100
# Of each image, kept for its picture.
DRAWN_FALSE_POSITIVES = 30

# The header and the rows of a CSV file.
Sheet = tuple[Sequence[str], Sequence[Sequence[object]]]


@dataclass(frozen=True)
class Chapter:
    """A section of the report, and its figures by the name of their CSV file."""

    section: Section
    sheets: Mapping[str, Sheet]


@dataclass(frozen=True)
class System:
    """One set of results. Each list has an entry for each image."""

    name: str
    figures: Figures
    matches: list[ImageMatches]
    best: list[BestProposals]
    counts: list[Count]
    false_positives: list[CompactMasks]


@dataclass(frozen=True)
class Study:
    """Several systems on one annotation file.

    Attributes:
        budget: The proposals per image of every figure that has only one.
        photographs: Each image's file; None if it cannot be read, as `failures` then says.
        properties: (G,) by name. NaN for a crowd, and where the photograph is needed but lacking.
    """

    annotations: Annotations
    scorer: Scorer
    budget: int
    systems: list[System]
    photographs: list[Path | None]
    properties: dict[str, np.ndarray]
    failures: list[str]

    @classmethod
    def run(
        cls,
        results: Mapping[str, PathLike],
        annotations: Annotations,
        folders: Sequence[PathLike],
        scorer: Scorer,
    ) -> "Study":
        if not results:
            raise InputError("there are no results to analyse")
        if all(image.crowds.all() for image in annotations.images):
            raise InputError(f"{annotations.path}: it has only crowd regions, and no object")
        paths = locate_images(annotations, folders)
        budget = USUAL_BUDGET if USUAL_BUDGET in scorer.budgets else max(scorer.budgets)
        systems = [_score(*item, annotations, scorer, budget) for item in results.items()]

        pairs = [*zip(annotations.images, paths, strict=True)]
        failures, values = zip(*thread_map(lambda pair: _describe(*pair), pairs), strict=True)
        photographs = [
            path if image.objects and not failure else None
            for (image, path), failure in zip(pairs, failures, strict=True)
        ]
        crowds = np.concatenate([image.crowds for image in annotations.images])
        # Boxes are all convex, and their compactness only repeats their eccentricity.
        names = [n for n in values[0] if scorer.use_masks or n not in ("compactness", "convexity")]
        properties = {
            name: np.where(crowds, np.nan, np.concatenate([item[name] for item in values]))
            for name in names
        }
        unread = [*filter(None, failures)]
        return cls(annotations, scorer, budget, systems, photographs, properties, unread)

    @property
    def kind(self) -> Kind:
        return "mask" if self.scorer.use_masks else "box"

    @property
    def names(self) -> list[str]:
        return [system.name for system in self.systems]

    @property
    def counted(self) -> np.ndarray:
        """(G,) bool: no crowd."""
        return ~np.isnan(self.properties["size"])


def name_results(paths: Sequence[PathLike]) -> dict[str, PathLike]:
    """Name each by the shortest end of its path that tells all apart, less `proposals.json`."""
    full = [Path(os.path.abspath(path)) for path in paths]
    bare = [path.parent if path.name == RESULTS_NAME else path for path in full]
    return dict(zip(shortest_names(bare, ".json"), paths, strict=True))


def _describe(image: AnnotatedImage, path: Path) -> tuple[str | None, dict[str, np.ndarray]]:
    """Why the photograph cannot be read, if that is so, and the properties of its objects."""
    rgb, failure = None, None
    try:
        if image.objects:
            rgb = read_image(path, (image.height, image.width))
    except InputError as error:
        failure = str(error)
    return failure, {"size": image.areas, **object_properties(image.masks(), rgb)}


def _score(
    name: str, path: PathLike, annotations: Annotations, scorer: Scorer, budget: int
) -> System:
    def score(proposals: ImageProposals) -> tuple[ImageScore, BestProposals, Count, CompactMasks]:
        if scorer.use_masks and proposals.masks is None:
            raise InputError(f"{path}: its results have no masks; compare boxes with --boxes")
        scored = scorer.score_image(proposals)
        matches = scored.matches
        count = Count.of(proposals, matches)
        # Proposals fit each object many times over, and their false positives show nothing.
        drawn = DRAWN_FALSE_POSITIVES if count.doubles <= count.hits else 0
        best = BestProposals.choose(proposals, matches, budget)
        return scored, best, count, false_masks(proposals, matches, drawn)

    images = map_results(score, read_results(path), annotations, scorer.use_masks)
    scores, *rest = map(list, zip(*images, strict=True))
    return System(name, scorer.figures(scores), [item.matches for item in scores], *rest)
