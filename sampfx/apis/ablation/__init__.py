"""Train and test several configs, and compare them in one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sampfx.apis.ablation.plan import plan_rows
from sampfx.apis.ablation.runs import measure
from sampfx.errors import InputError
from sampfx.evaluation.figures import Figures, Gain
from sampfx.io.images import PathLike
from sampfx.io.ledger import RESULTS_NAME
from sampfx.io.tables import write_csv

TABLE_NAME = "table.csv"


class Line(NamedTuple):
    """One figure of one row, with 95 % intervals. The first row has no gain.

    `results` is the row's `proposals.json`, unless it was deleted or an earlier sampfx kept none.
    """

    row: str
    figure: str
    value: float
    low: float
    high: float
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    published: float | None
    checkpoint: Path
    results: Path | None


@dataclass(frozen=True)
class Ablation:
    """The lines of the rows that ran, and a message for each that could not."""

    lines: list[Line]
    failures: list[str]


def ablate(
    configs: Sequence[PathLike],
    work_dir: PathLike = "work_dirs/ablations",
    grid: Mapping[str, Sequence[Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
) -> Ablation:
    """Run what `work_dir` does not hold yet, and write the table there.

    The arguments are those of `plan_rows`. A gain is over the first row, on paired draws of the
    images; a row that was tested on other images has none.
    """
    rows = plan_rows(configs, work_dir, grid, options, checkpoint)
    lines, failures, baseline = [], [], None
    for row in rows:
        try:
            figures = measure(row)
        except (InputError, FileNotFoundError) as error:
            failures.append(f"{row.name}: {str(error).strip().splitlines()[-1]}")
            continue
        gains = {}
        if row is rows[0]:
            baseline = figures
        elif baseline is not None and set(baseline.image_ids) == set(figures.image_ids):
            gains = _estimates(figures.minus(baseline))
        published, totals = row.config.get("published", {}), figures.totals()
        results = file if (file := row.results / RESULTS_NAME).is_file() else None
        for name, estimate in _estimates(figures).items():
            if totals[name]:
                cells = *estimate, *gains.get(name, [None] * 3), published.get(name)
                lines.append(Line._make([row.name, name, *cells, row.checkpoint, results]))
    if lines:
        write_csv(Path(work_dir, TABLE_NAME), Line._fields, lines)
    return Ablation(lines, failures)


def _estimates(figures: Figures | Gain) -> dict[str, tuple[float, float, float]]:
    spans = figures.intervals()
    return {name: (value, *spans[name]) for name, value in figures.summary().items()}
