"""The pickle that an mmdet data set takes as its `proposal_file`."""

import os
import pickle
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np

from sampfx.evaluation.matches import ImageProposals
from sampfx.io.atomic import atomic_file
from sampfx.runs.export.catalogue import Catalogue, check_distinct
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.output_folder import claim_file


def write_proposal_file(job: Job, path: Path) -> ExportSummary:
    claim_file(path, job.inputs, job.overwrite)
    # mmdet looks an image up by its file's name and that of the folder in which it lies.
    keys = [os.path.join(file.parent.name, file.name) for file in _files(job.catalogue)]
    check_distinct(keys, job.catalogue.listing)

    def arrays(found: ImageProposals) -> dict[str, np.ndarray]:
        return {"bboxes": found.boxes.astype(np.float32), "scores": found.scores.astype(np.float32)}

    values, count = job.convert(arrays)
    with atomic_file(path) as file:
        pickle.dump(dict(zip(keys, values, strict=True)), file, protocol=4)
    return ExportSummary(path, len(keys), count)


def _files(catalogue: Catalogue) -> list[Path]:
    """Without the photographs, names will do that have a folder and are not another machine's."""
    names = [PurePosixPath(image.file_name) for image in catalogue.listing.images]
    if any(not n.parent.name or PureWindowsPath(n).anchor or ".." in n.parts for n in names):
        return catalogue.photographs()
    return catalogue.photographs_if_found() or [*map(Path, names)]
