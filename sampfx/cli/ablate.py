"""`sampfx ablate`"""

import argparse
import contextlib
import sys
from itertools import accumulate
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
        help="config files, folders of configs, or names from `sampfx models`, which are only "
        "tested; each is a row of the table, and the first is the baseline",
    )
    add("--checkpoint", metavar="FILE", help="test every row with these weights, and train nothing")
    add(
        "--seeds",
        type=int,
        default=1,
        metavar="N",
        help="train each row N times with different random seeds, and report the mean; the "
        "intervals then cover the seeds too (default: 1)",
    )
    add(
        "-o",
        "--out",
        type=Path,
        default="work_dirs/ablations",
        help="folder for the runs and table.csv (default: %(default)s)",
    )
    lists: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add(
        "--grid",
        metavar="FIELD=A,B",
        help="try these values of a config field, with a row for each combination; write values "
        "that are lists as FIELD=[1,2],[3,4]",
        **lists,
    )
    add("--cfg-options", metavar="FIELD=VALUE", help="set a config field in every row", **lists)
    add(
        "--figures",
        metavar="NAME",
        help="the metrics to print, such as AR@100 or AR_s@100; table.csv always has all "
        "(default: the main ones)",
        **lists,
    )


def run(args: argparse.Namespace) -> int:
    from sampfx.apis.ablation import TABLE_NAME, ablate  # imports mmdet

    grid = {
        field: values if isinstance(values, list) else [values]
        for field, values in _assignments(args.grid).items()
    }
    options = _assignments(args.cfg_options)
    with contextlib.redirect_stdout(sys.stderr):  # mmengine's log
        found = ablate(args.configs, args.out, grid, options, args.checkpoint, args.seeds)
    failures = list(found.failures)
    if found.lines:
        measured = {line.figure for line in found.lines}
        usual = [line.figure for line in found.lines if _is_usual(line)]
        print(_table(found.lines, list(dict.fromkeys(args.figures or usual or measured))))
        print(f"\nAll metrics: {args.out / TABLE_NAME}")
        for row, results in {line.row: line.results for line in found.lines}.items():
            if results is not None:
                print(f"Results of {row}: {results}")
        failures += [f"no row has a metric called {n}" for n in args.figures if n not in measured]
    for failure in failures:
        print_error(failure)
    return 2 if failures else 0


def _assignments(texts: list[str]) -> dict[str, Any]:
    """Read values as mmdet's scripts do."""
    from mmengine import DictAction

    parsed = argparse.Namespace()
    try:
        DictAction([], "values")(argparse.ArgumentParser(), parsed, [*map(_bracketed, texts)])
    except (ValueError, AssertionError, RecursionError):
        raise InputError(f"expected FIELD=VALUE with balanced brackets; got {texts}") from None
    return parsed.values


def _bracketed(text: str) -> str:
    """mmengine would take the outer brackets of `[1],[2]` for a pair."""
    field, value = text.split("=", 1)
    value = value.strip("'\"")
    depths = accumulate((letter in "[(") - (letter in "])") for letter in value)
    has_several = any(x == "," and not depth for x, depth in zip(value, depths, strict=True))
    return f"{field}=[{value}]" if has_several else text


def _is_usual(line: "Line") -> bool:
    """Mask AR, what was published, and the other evaluators' metrics less the parts of an AP."""
    is_another = "/" in line.figure and "mAP_" not in line.figure
    return line.figure.startswith("AR@") or line.published is not None or is_another


def _table(lines: list["Line"], figures: list[str]) -> str:
    cells = [
        [
            line.figure,
            line.row,
            _cell(line.value, line.low, line.high, ".3f"),
            _cell(line.gain, line.gain_low, line.gain_high, "+.3f"),
            _cell(line.published, None, None, ".3f"),
            line.covers.replace("seeds", f"{line.seeds} seeds"),
        ]
        for figure in figures
        for line in lines
        if line.figure == figure
    ]
    header = ["Metric", "Row", "Value [95 %]", "Gain [95 %]", "Published", "Interval over"]
    return markdown_table([header, *cells])


def _cell(value: float | None, low: float | None, high: float | None, style: str) -> str:
    if value is None:
        return ""
    return f"{value:{style}}" if low is None else with_interval(value, (low, high), style)
