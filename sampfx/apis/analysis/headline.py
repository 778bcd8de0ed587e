"""The report's first tables: each system's figures, and its gain over the first system."""

from collections.abc import Mapping, Sequence

from sampfx.apis.analysis.study import Chapter, Study
from sampfx.evaluation.figures import Figures, Gain
from sampfx.evaluation.outlines import sized
from sampfx.evaluation.recall import figure_name
from sampfx.visualization.report import Cell, Section, Table

# A figure's value and the two ends of its interval, by its name. Undefined ones are absent.
Estimates = Mapping[str, tuple[float, float, float]]

TEXT = (
    "AR@N is the share of objects that the first N proposals of their image find, averaged over "
    "the IoU thresholds 0.5 to 0.95. Below each figure is its 95 % bootstrap interval over images."
)
OUTLINES = (
    " AVGIoU is the mean IoU of each object's best proposal among {most}. Boundary recall (BR, "
    "higher is better) and undersegmentation error (UE, lower is better) judge the outlines of "
    "those that reach 0.5."
)
GAINS = " The intervals of gains are paired; a gain is bold if its interval excludes 0."


def headline(study: Study) -> Chapter:
    first, *others = study.systems
    values = {system.name: estimates(system.figures) for system in study.systems}
    gains = {system.name: estimates(system.figures.minus(first.figures)) for system in others}
    tables = []
    for caption, names in _columns(study).items():
        if names := [name for name in names if name in first.figures.names]:
            rows = [(system, cells(found, names)) for system, found in values.items()]
            for system, gain in gains.items():
                rows.append((f"{system} − {first.name}", cells(gain, names, signed=True)))
            tables.append(Table(caption, ["", *names], rows))
    outlines = OUTLINES.format(most=max(study.scorer.budgets)) if study.scorer.boundaries else ""
    text = TEXT + outlines + (GAINS if others else "")

    none = None, None, None
    header = ["results", "figure", "value", "low", "high", "gain", "gain_low", "gain_high"]
    lines = [
        [system, name, *found.get(name, none), *gains.get(system, {}).get(name, none)]
        for system, found in values.items()
        for name in first.figures.names
    ]
    return Chapter(Section("Summary", text, tables=tables), {"summary": (header, lines)})


def _columns(study: Study) -> dict[str, list[str]]:
    budgets, sizes = study.scorer.budgets, ["", *study.scorer.size_ranges]
    groups = ("seen", "unseen") if study.scorer.seen is not None else ()
    return {
        "Average recall": [
            *(figure_name(study.kind, "", budget) for budget in budgets),
            *(figure_name(study.kind, size, study.budget) for size in sizes[1:]),
            *([figure_name("box", "", study.budget)] if study.kind == "mask" else []),
        ],
        "Seen and unseen classes": [figure_name(study.kind, g, n) for g in groups for n in budgets],
        "Outlines": ["AVGIoU", *(sized(name, size) for size in sizes for name in ("BR", "UE"))],
        "Superpixels": [sized(name, size) for size in sizes for name in ("AIoU", "Eff")],
    }


def estimates(figures: Figures | Gain) -> Estimates:
    totals = (figures.ours if isinstance(figures, Gain) else figures).totals()
    spans = figures.intervals()
    return {
        name: (value, *spans[name]) for name, value in figures.summary().items() if totals[name]
    }


def cells(found: Estimates, names: Sequence[str], signed: bool = False) -> list[Cell]:
    def cell(value: float, low: float, high: float) -> Cell:
        style, clear = "+.3f" if signed else ".3f", signed and (low > 0 or high < 0)
        return Cell(f"{value:{style}}", f"{low:{style}} to {high:{style}}", clear)

    return [cell(*found[name]) if name in found else Cell("–") for name in names]
