"""Train and test several configs, and compare them in one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sampfx.apis.ablation.plan import Row, plan_rows
from sampfx.apis.ablation.runs import measure
from sampfx.errors import InputError
from sampfx.evaluation.seeds import Estimate, Run, gains, means
from sampfx.io.images import PathLike
from sampfx.io.ledger import RESULTS_NAME
from sampfx.io.tables import write_csv

TABLE_NAME = "table.csv"
SEEDS_NAME = "seeds.csv"


class Line(NamedTuple):
    """One metric of one row of an ablation, averaged over the seeds.

    Attributes:
        row: The row's name.
        figure: The metric's name.
        value: The metric. `low` and `high` are the ends of its 95 % confidence interval.
        gain: The difference from the first row, with `gain_low` and `gain_high`. The first row has
            None.
        published: The value in the config's `published` field, if any.
        checkpoint: The weights of the first seed.
        results: That seed's `proposals.json`, unless it was deleted or never written.
        seeds: The number of seeds.
        covers: What the value's interval covers: "images", "seeds", or "images and seeds". A metric
            that is not kept for each image has no interval with one seed.
    """

    row: str
    figure: str
    value: float
    low: float | None
    high: float | None
    gain: float | None
    gain_low: float | None
    gain_high: float | None
    published: float | None
    checkpoint: Path
    results: Path | None
    seeds: int = 1
    covers: str = "images"


@dataclass(frozen=True)
class Ablation:
    """The result of `ablate`.

    Attributes:
        lines: A `Line` for each metric of each row that ran.
        failures: A message for each row that could not run.
    """

    lines: list[Line]
    failures: list[str]


def ablate(
    configs: Sequence[PathLike],
    work_dir: PathLike = "work_dirs/ablations",
    grid: Mapping[str, Sequence[Any]] | None = None,
    options: Mapping[str, Any] | None = None,
    checkpoint: PathLike | None = None,
    seeds: int = 1,
) -> Ablation:
    """Train and test variants of a config, as `sampfx ablate` does. Each variant is a row.

    Runs that `work_dir` already holds are reused. Gains are over the first row, with paired
    intervals. A row that was tested on other images has no gain.

    Args:
        configs: Config files, folders of configs, or names of models that come with sampfx. Those
            models are only tested.
        work_dir: The folder for the runs, `table.csv` and `seeds.csv`.
        grid: The values to try for each field, such as `{"model.test_cfg.windows": [500, 1000]}`.
            Each combination is a row.
        options: One value for each field, which holds in every row.
        checkpoint: Test every row with these weights, and train nothing.
        seeds: How many times each row is trained, with consecutive random seeds.
    """
    planned = plan_rows(configs, work_dir, grid, options, checkpoint, seeds)
    lines: list[Line] = []
    failures, single_runs, baseline = [], [], None
    for name, group in groupby(planned, lambda row: row.name):
        rows = list(group)
        try:
            runs = [measure(row) for row in rows]
        except (InputError, FileNotFoundError) as error:
            failures.append(f"{name}: {str(error).strip().splitlines()[-1]}")
            continue
        lines += _lines(rows, runs, gains(runs, baseline) if baseline else {})
        single_runs += [
            (name, row.seed, *metric, row.checkpoint, _results(row))
            for row, run in zip(rows, runs, strict=True)
            for metric in run.values().items()
        ]
        baseline = runs if rows[0] is planned[0] else baseline
    if lines:
        write_csv(Path(work_dir, TABLE_NAME), Line._fields, lines)
        header = "row", "seed", "figure", "value", "checkpoint", "results"
        write_csv(Path(work_dir, SEEDS_NAME), header, single_runs)
    return Ablation(lines, failures)


def _lines(rows: list[Row], runs: list[Run], gained: dict[str, Estimate]) -> Iterator[Line]:
    first = rows[0]
    published, files = first.config.get("published", {}), (first.checkpoint, _results(first))
    for name, mean in means(runs).items():
        cells = *mean[:3], *gained.get(name, [None] * 3)[:3], published.get(name), *files
        yield Line._make([first.name, name, *cells, len(runs), mean.covers])


def _results(row: Row) -> Path | None:
    return file if (file := row.results / RESULTS_NAME).is_file() else None
