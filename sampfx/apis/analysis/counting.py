"""The report's section for results that are meant as one mask per object."""

from dataclasses import astuple, fields

from sampfx.apis.analysis.headline import cells, estimates
from sampfx.apis.analysis.study import Chapter, Study
from sampfx.evaluation.counts import Count
from sampfx.evaluation.figures import Figures
from sampfx.visualization.report import Cell, Section, Table

TEXT = (
    "Every result counts here, so these figures suit results that were chosen as objects, not a "
    "thousand proposals. A result is a hit if it is the first to reach an IoU of 0.5 with an "
    "object, and otherwise a false positive, even on an object that nobody annotated. The count "
    "error is the difference between an image's results and its objects; the bias keeps its sign."
)
HEADINGS = {
    "precision": "precision",
    "recall": "recall",
    "F1": "F1",
    "false_positives": "false positives an image",
    "count_error": "count error",
    "count_bias": "count bias",
}


def counting(study: Study) -> Chapter:
    images, names = study.annotations.images, list(HEADINGS)
    rates, kinds, summary, by_image = [], [], [], []
    for system in study.systems:
        tallies = [count.tally() for count in system.counts]
        found = estimates(Figures.from_tallies([image.id for image in images], tallies))
        rates.append((system.name, cells(found, names)))
        summary += [[system.name, name, *found.get(name, (None,) * 3)] for name in names]
        total = Count(*map(sum, zip(*map(astuple, system.counts), strict=True)))
        others = total.false_positives - total.doubles - total.on_crowds
        numbers = total.results, total.hits, total.false_positives, total.doubles, total.on_crowds
        kinds.append((system.name, [Cell(f"{number:,}") for number in (*numbers, others)]))
        by_image += [
            [system.name, image.file_name, *astuple(count), count.false_positives]
            for image, count in zip(images, system.counts, strict=True)
        ]
    tables = [
        Table("Precision and counts", ["", *HEADINGS.values()], rates),
        Table(
            "False positives",
            ["", "results", "hits", "false positives", "doubles", "on crowds", "elsewhere"],
            kinds,
        ),
    ]
    columns = [field.name.replace("results", "counted") for field in fields(Count)]
    sheets = {
        "precision": (["results", "figure", "value", "low", "high"], summary),
        "counts_by_image": (["results", "file_name", *columns, "false_positives"], by_image),
    }
    return Chapter(Section("One mask per object", TEXT, tables=tables), sheets)
