"""One export: which of the results it takes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.matches import ImageProposals, map_results
from sampfx.io.results import read_results
from sampfx.ops.threads import Result
from sampfx.runs.export.catalogue import Catalogue
from sampfx.structures.masks import CompactMasks

logger = logging.getLogger(__name__)

# An image's results are unselected if there are more than a detector gives, and a third of them
# repeat a better one. Hundreds of cells side by side are not.
MANY, REPEAT_IOU, REPEAT_SHARE = 100, 0.3, 1 / 3


@dataclass(frozen=True, slots=True)
class ExportSummary:
    """`has_photographs` is false for a YOLO folder that still needs them."""

    path: Path
    images: int
    objects: int
    has_photographs: bool = True


@dataclass(frozen=True)
class Job:
    """The arguments of `sampfx.apis.export.export`, once checked.

    Attributes:
        needs_selection: Refuse results that are plainly not one for each object.
    """

    results: Path
    catalogue: Catalogue
    top: int | None
    min_score: float | None
    max_overlap: float | None
    needs_selection: bool
    inputs: list[Path]
    overwrite: bool

    def convert(self, function: Callable[[ImageProposals], Result]) -> tuple[list[Result], int]:
        """Return the function's value for each image's selected results, and their number."""

        def apply(found: ImageProposals) -> tuple[Result, int, int]:
            masks, boxes, scores, kept = found.masks, found.boxes, found.scores, found.order
            if self.needs_selection and _is_unselected(found):
                raise InputError(
                    f"{self.results}: {found.image.file_name} has {len(scores):,} results that "
                    "overlap, but labels need one for each object. Run `sampfx propose --objects`, "
                    "or select with --min-score S --max-overlap IOU (`sampfx evaluate --suggest` "
                    "finds both) or with --top N. To export them as they are, pass --all"
                )
            if self.max_overlap is not None:
                if masks is None:
                    raise InputError(f"{self.results}: --max-overlap needs results with masks")
                kept = masks.nms(scores, self.max_overlap)
            if self.min_score is not None:
                kept = kept[scores[kept] >= self.min_score]
            filled = (
                (boxes[:, 2:] - boxes[:, :2]).min(axis=1) if masks is None else masks.areas
            ) > 0
            empty, kept = int((~filled[kept]).sum()), kept[filled[kept]][: self.top]
            return function(found[kept]), len(kept), empty

        done = map_results(apply, read_results(self.results), self.catalogue.listing)
        if empty := sum(item[2] for item in done):
            logger.warning("%s: left out %d empty results", self.results, empty)
        return [item[0] for item in done], sum(item[1] for item in done)

    @property
    def selects(self) -> bool:
        return (self.top, self.min_score, self.max_overlap) != (None, None, None)


def _is_unselected(found: ImageProposals) -> bool:
    count, masks = len(found.scores), found.masks
    if count <= MANY:
        return False
    if masks is None:
        size = found.image.height, found.image.width
        masks = CompactMasks.paste(np.ones((count, 1, 1)), found.boxes, *size)
    return len(masks.nms(found.scores, REPEAT_IOU)) < (1 - REPEAT_SHARE) * count
