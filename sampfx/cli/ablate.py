"""`sampfx ablate`"""

import argparse
import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sampfx.cli.printing import markdown_table, print_error, with_interval
from sampfx.errors import InputError

if TYPE_CHECKING:
    from sampfx.apis.ablation import Line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "configs",
        nargs="+",
        metavar="CONFIG",
        help="files, folders, or shipped models, which are only tested; gains are over the first",
    )
    add("--checkpoint", metavar="FILE", help="test every row with these weights, and train nothing")
    add(
        "-o",
        "--out",
        type=Path,
        default="work_dirs/ablations",
        help="folder for the runs and table.csv (default: %(default)s)",
    )
    lists: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--grid", metavar="FIELD=A,B", help="a row for each combination of values", **lists)
    add("--cfg-options", metavar="FIELD=VALUE", help="change a field in every row", **lists)
    add("--figures", metavar="NAME", help="such as AR_s@100 (default: AR, and published)", **lists)


def run(args: argparse.Namespace) -> int:
    from sampfx.apis.ablation import TABLE_NAME, ablate  # imports mmdet

    grid = {
        field: values if isinstance(values, list) else [values]
        for field, values in _assignments(args.grid).items()
    }
    options = _assignments(args.cfg_options)
    with contextlib.redirect_stdout(sys.stderr):  # mmengine's log
        found = ablate(args.configs, args.out, grid, options, args.checkpoint)
    failures = list(found.failures)
    if found.lines:
        measured = {line.figure for line in found.lines}
        usual = [
            line.figure
            for line in found.lines
            if line.figure.startswith("AR@") or line.published is not None
        ]
        print(_table(found.lines, list(dict.fromkeys(args.figures or usual or measured))))
        print(f"\nAll figures: {args.out / TABLE_NAME}")
        for row, results in {line.row: line.results for line in found.lines}.items():
            if results is not None:
                print(f"Results of {row}: {results}")
        failures += [f"no row has the figure {n}" for n in args.figures if n not in measured]
    for failure in failures:
        print_error(failure)
    return 2 if failures else 0


def _assignments(texts: list[str]) -> dict[str, Any]:
    """Read values as mmdet's scripts do."""
    from mmengine import DictAction

    parsed = argparse.Namespace()
    try:
        DictAction([], "values")(argparse.ArgumentParser(), parsed, texts)
    except (ValueError, AssertionError):
        raise InputError(f"expected FIELD=VALUE with balanced brackets; got {texts}") from None
    return parsed.values


def _table(lines: list["Line"], figures: list[str]) -> str:
    cells = [
        [
            line.figure,
            line.row,
            with_interval(line.value, (line.low, line.high)),
            ""
            if line.gain is None
            else with_interval(line.gain, (line.gain_low, line.gain_high), "+.3f"),
            "" if line.published is None else f"{line.published:.3f}",
        ]
        for figure in figures
        for line in lines
        if line.figure == figure
    ]
    header = ["Figure", "Row", "Value [95 %]", "Gain [95 %]", "Published"]
    return markdown_table([header, *cells])
