"""The figures of `sampfx evaluate` and `ProposalMetric`, from one pass over the results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.figures import Figures, Tally
from sampfx.evaluation.matches import ImageMatches, ImageProposals, map_results
from sampfx.evaluation.outlines import (
    BestProposals,
    achievable_ious,
    effectiveness_tally,
    outline_tally,
)
from sampfx.evaluation.recall import (
    BUDGETS,
    SIZE_RANGES,
    SizeRanges,
    recall_figures,
    size_subsets,
    unseen_tally,
)
from sampfx.io.annotations import AnnotatedImage, Annotations, CrowdsAs, Id, read_annotations
from sampfx.io.images import PathLike
from sampfx.io.images.label_maps import find_map, read_label_maps
from sampfx.io.results import read_results
from sampfx.structures.masks import CompactMasks


@dataclass(frozen=True, slots=True)
class ImageScore:
    """What is kept of one image: its matches, and its share of the figures beside AR by size."""

    matches: ImageMatches
    tally: Tally


@dataclass(frozen=True)
class Scorer:
    """Computes the metrics of `sampfx evaluate`. Average recall (AR) is always among them.

    Args:
        budgets: The numbers of proposals for each image at which AR is computed. The outline
            metrics use the largest.
        size_ranges: A dict from a name to the least and the greatest object area, in pixels.
        relative: The size ranges are shares of the image's area instead.
        boundaries: Add `BR`, `UE` and `AVGIoU`, for all objects and for each size, as in `BR_s`.
        superpixels: Folders of label maps that are named after the images. They add `AIoU` and
            `Eff`.
        seen: The ids of the categories that the model was trained on. They add `AR_seen@N` and
            `AR_unseen@N`.
        use_masks: False compares only boxes.
        crowds_as: What `iscrowd=1` means in annotations that are given as a path: "objects" or
            "crowds".
    """

    budgets: Sequence[int] = BUDGETS
    size_ranges: SizeRanges = field(default_factory=lambda: SIZE_RANGES)
    relative: bool = False
    boundaries: bool = False
    superpixels: Sequence[PathLike] = ()
    seen: Collection[Id] | None = None
    use_masks: bool = True
    crowds_as: CrowdsAs = None

    def __post_init__(self) -> None:
        budgets = list(self.budgets)
        if not budgets or not all(isinstance(n, int | np.integer) and n > 0 for n in budgets):
            raise InputError(f"budgets must be positive whole numbers; got {budgets}")
        for name, areas in self.size_ranges.items():
            if not name or len(areas) != 2 or not areas[0] <= areas[1]:
                raise InputError(
                    f"a size range needs a name, and two rising areas; got {name!r} {areas}"
                )
        if self.seen is not None and {"seen", "unseen"} & set(self.size_ranges):
            raise InputError("with seen classes, a size range cannot be named seen or unseen")

    def score(self, results: PathLike, annotations: Annotations | PathLike) -> Figures:
        """Score a file or folder of COCO results against COCO or LVIS annotations."""
        truth, stream = self.read(annotations), read_results(results)
        return self.figures(map_results(self.score_image, stream, truth, self.use_masks))

    def read(self, annotations: Annotations | PathLike) -> Annotations:
        """Read a file as these measures need it."""
        if isinstance(annotations, Annotations):
            return annotations
        return read_annotations(annotations, "masks" if self.use_masks else "boxes", self.crowds_as)

    def score_image(self, proposals: ImageProposals, maps: Sequence[np.ndarray] = ()) -> ImageScore:
        """Score one image. Its (H, W) label `maps` count like those of `superpixels`."""
        matches, image = proposals.match(self.use_masks), proposals.image
        tally = {} if self.seen is None else dict(unseen_tally(matches, self.seen, self.budgets))
        if self.boundaries or self.superpixels or maps:
            if "mask" not in matches.overlaps:
                raise InputError(f"image {image.id!r}: BR, UE and AIoU need masks, not only boxes")
            members = size_subsets(matches, self.size_ranges, self.relative)
            subsets = dict(zip(["", *self.size_ranges], members, strict=True))
            best, objects = (
                BestProposals.choose(proposals, matches, max(self.budgets)),
                image.masks(),
            )
            if self.boundaries:
                tally |= outline_tally(objects, best, subsets)
            if self.superpixels or maps:
                bounds = self._achievable(image, objects, maps)
                tally |= effectiveness_tally(best.ious, bounds, subsets)
        return ImageScore(matches, tally)

    def figures(self, images: Sequence[ImageScore]) -> Figures:
        matches = [image.matches for image in images]
        recall = recall_figures(matches, self.budgets, self.size_ranges, self.relative)
        return recall.join(Figures.from_tallies(recall.image_ids, [i.tally for i in images]))

    def _achievable(
        self, image: AnnotatedImage, objects: CompactMasks, given: Sequence[np.ndarray]
    ) -> np.ndarray:
        if not image.objects:  # its size may be unknown
            return np.zeros(0)
        ious = achievable_ious(objects, given)
        for folder in self.superpixels:
            path = find_map(folder, Path("/", image.file_name))
            maps = read_label_maps(path)
            try:
                ious = np.maximum(ious, achievable_ious(objects, maps))
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        return ious
