"""Turn any generator's COCO results into label maps, COCO or YOLO labels, or mmdet proposals."""

import math
from collections.abc import Sequence
from pathlib import Path

from sampfx.errors import InputError
from sampfx.inference.proposals import check_selection
from sampfx.io.images import PathLike
from sampfx.io.ledger import RESULTS_NAME
from sampfx.runs.export.catalogue import read_catalogue
from sampfx.runs.export.coco import write_coco
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.export.label_maps import write_label_maps
from sampfx.runs.export.proposal_file import write_proposal_file
from sampfx.runs.export.yolo import HOLDOUT, write_yolo

FORMATS = ("label-maps", "coco", "yolo", "mmdet")


def export(
    results: PathLike,
    format: str,
    out: PathLike,
    *,
    annotations: PathLike | None = None,
    images: Sequence[PathLike] = (),
    top: int | None = None,
    min_score: float | None = None,
    max_overlap: float | None = None,
    every: bool = False,
    rle: bool = False,
    holdout: float = HOLDOUT,
    overwrite: bool = False,
) -> ExportSummary:
    """Write results, best first, in one of `FORMATS`. Bad input leaves `out` as it was.

    Args:
        out: A folder; for mmdet also a .pkl file, and for coco a .json file.
        annotations: Lists the images, also those without results. Its objects are not read.
            Without it, the results' own `file_name` and size are used.
        images: The folders of the photographs.
        every: Write labels of all results, also if they are plainly unselected.
        rle: For coco, exact RLE instead of polygons.
        holdout: For yolo, the share of the images that goes to `val`.
        overwrite: Replace existing files, which someone may have corrected by hand.
    """
    if format not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}; got {format!r}")
    if rle and format != "coco":
        raise InputError(f"only the coco format has RLE: leave out --rle for {format}")
    check_selection(top, max_overlap=max_overlap)  # another generator's scores may exceed 1
    if not math.isfinite(min_score or 0):
        raise InputError(f"min_score must be a finite number; got {min_score}")
    if not 0 < holdout < 1:
        raise InputError(f"holdout must lie between 0 and 1; got {holdout}")
    results, is_labels = Path(results), format != "mmdet"
    catalogue = read_catalogue(results, annotations, images, needs_sizes=is_labels)
    inputs = [results, results / RESULTS_NAME, catalogue.listing.path]
    inputs += [Path(annotations)] if annotations else []
    selection = top, min_score, max_overlap
    is_chosen = every or selection != (None, None, None) or bool(catalogue.refined)
    job = Job(results, catalogue, *selection, is_labels and not is_chosen, inputs, overwrite)
    if format == "mmdet":
        return write_proposal_file(job, _file(out, "proposals.pkl"))
    if format == "coco":
        return write_coco(job, _file(out, "annotations.json"), rle)
    if format == "label-maps":
        return write_label_maps(job, Path(out))
    return write_yolo(job, Path(out), holdout)


def _file(out: PathLike, name: str) -> Path:
    return Path(out) if Path(out).suffix == Path(name).suffix else Path(out, name)
