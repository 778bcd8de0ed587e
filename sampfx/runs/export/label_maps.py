"""A folder of label maps: one TIFF for each photograph, named as Cellpose expects it."""

import io
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.evaluation.matches import ImageProposals
from sampfx.io.images.label_maps import paint_labels, write_instance_map
from sampfx.io.images.map_names import stem_of
from sampfx.io.ledger import RESULTS_NAME
from sampfx.runs.export.catalogue import check_distinct, relative_names
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.output_folder import OutputFolder

logger = logging.getLogger(__name__)

ENDING = "_masks.tif"
# Not that of a YOLO export, whose files in the same folder would pass for left-overs.
OWNER = "export --format label-maps"


def write_label_maps(job: Job, out: Path) -> ExportSummary:
    listing = job.catalogue.listing
    names = _names(relative_names(listing.images))
    check_distinct(names, listing)

    def encode(found: ImageProposals) -> tuple[bytes, int]:
        if found.masks is None:
            raise InputError(
                f"{job.results} has only boxes, and label maps need masks; "
                "`sampfx refine --from-boxes` makes them"
            )
        if not found.image.height:
            raise InputError(f"the size of {found.image.file_name} is not known; pass --images")
        labels, file = paint_labels(found.masks), io.BytesIO()
        write_instance_map(labels, file)
        shown = np.count_nonzero(np.bincount(labels[labels > 0]))
        return file.getvalue(), len(found.masks) - int(shown)

    maps, count = job.convert(encode)
    files = [out / name for name in names]
    subjects = [job.results / RESULTS_NAME if job.results.is_dir() else job.results]
    inputs = [*job.inputs, *(job.catalogue.photographs_if_found() or ())]
    with OutputFolder(out, OWNER, files, inputs, job.overwrite, subjects=subjects) as folder:
        for file, (content, _) in zip(files, maps, strict=True):
            with folder.create(file, subjects=subjects) as stream:
                stream.write(content)
        folder.finish(files)
    if hidden := sum(hidden for _, hidden in maps):
        logger.warning("%d masks are missing from the maps: better masks cover them wholly", hidden)
    return ExportSummary(out, len(files), count - hidden)


def _names(names: Sequence[str]) -> list[str]:
    """`a.jpg` gets `a_masks.tif`. Beside `a.png` it keeps its suffix, as `a.jpg_masks.tif`."""
    stems = Counter(stem_of(name).casefold() for name in names)
    return [
        (name if stems[stem_of(name).casefold()] > 1 else os.path.splitext(name)[0]) + ENDING
        for name in names
    ]
