"""Compare any generators' COCO results in one HTML report with CSV tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sampfx.apis.analysis.breakdowns import by_class, by_property, curves
from sampfx.apis.analysis.counting import counting
from sampfx.apis.analysis.gallery import galleries
from sampfx.apis.analysis.headline import headline
from sampfx.apis.analysis.study import Study, name_results
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import Annotations
from sampfx.io.images import PathLike
from sampfx.io.ledger import RESULTS_NAME
from sampfx.io.tables import csv_bytes
from sampfx.runs.output_folder import OutputFolder
from sampfx.visualization.report import render_report

REPORT_NAME = "report.html"


def analyze(
    results: Sequence[PathLike] | Mapping[str, PathLike],
    annotations: Annotations | PathLike,
    out: PathLike,
    images: Sequence[PathLike] = (),
    scorer: Scorer | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Compare results in an HTML report, as `sampfx analyze` does.

    Args:
        results: COCO results files or output folders of `sampfx propose`. Give a list, or a dict by
            the names that the report should use. The first is the baseline.
        annotations: A COCO or LVIS file with the true objects.
        out: The folder for `report.html` and its CSV tables.
        images: The folders of the photographs. By default, they are looked for near the
            annotations.
        scorer: Chooses the metrics of the summary. The default has AR, BR, UE and AVGIoU.
        overwrite: Also replace a report on other results, and files that belong to no report.

    Returns:
        A message for each photograph that could not be read. Its objects still count, except in the
        results by colour and by texture.
    """
    scorer = scorer or Scorer(boundaries=True)
    annotations = scorer.read(annotations)
    named = results if isinstance(results, Mapping) else name_results(results)
    study = Study.run(named, annotations, images, scorer)
    chapters = [build(study) for build in (headline, counting, curves, by_property, by_class)]
    sections = [chapter.section for chapter in chapters] + galleries(study)
    subtitle = (
        f"{annotations.path.name}: {len(annotations.images):,} images with "
        f"{study.counted.sum():,} objects, compared by {study.kind} IoU."
    )
    warnings = [f"Left out of colour contrast and textureness: {line}" for line in study.failures]
    page = render_report(subtitle, study.names, sections, warnings)
    sheets = (sheet for chapter in chapters for sheet in chapter.sheets.items())
    files = {Path(out, f"{name}.csv"): csv_bytes(*table) for name, table in sheets}
    files[Path(out, REPORT_NAME)] = page.encode(errors="backslashreplace")
    # A run's folder and its proposals.json are one subject.
    subjects = [Path(p, RESULTS_NAME) if Path(p).is_dir() else p for p in named.values()]
    subjects.append(annotations.path)
    with OutputFolder(out, "analyze", files, subjects, overwrite, subjects=subjects) as folder:
        for file, content in files.items():
            with folder.create(file, subjects=subjects) as stream:
                stream.write(content)
        folder.finish(files)
    return study.failures
