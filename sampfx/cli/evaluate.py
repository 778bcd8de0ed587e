"""`sampfx evaluate`: the average recall of any generator's COCO results, and related measures."""

import argparse
import json
from dataclasses import asdict

from sampfx.cli.printing import with_interval
from sampfx.cli.scoring_options import add_scoring_arguments, read_scoring
from sampfx.errors import InputError
from sampfx.evaluation.figures import Figures, Gain
from sampfx.evaluation.matches import Kind
from sampfx.evaluation.outlines import sized
from sampfx.evaluation.recall import figure_name
from sampfx.evaluation.scoring import Scorer
from sampfx.evaluation.selection import MAX_OVERLAPS, Selection, suggest_selections


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        metavar="RESULTS",
        help="a COCO results file, or an output folder of `sampfx propose`",
    )
    add("annotations", metavar="ANNOTATIONS", help="a COCO or LVIS file with the true objects")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add(
        "--intervals",
        action="store_true",
        help="add 95%% confidence intervals, from a bootstrap over the images",
    )
    add(
        "--baseline",
        metavar="RESULTS",
        help="also print the gain over these other results, with confidence intervals",
    )
    add(
        "--boundaries",
        action="store_true",
        help="add metrics of the outlines: boundary recall (BR), undersegmentation error (UE), "
        "and the mean IoU of each object's best proposal (AVGIoU)",
    )
    add_scoring_arguments(parser)
    add(
        "--suggest",
        action="store_true",
        help="find the --min-score and --max-overlap for `sampfx propose` that come closest to "
        "one result per object",
    )
    add(
        "--max-overlap",
        nargs="+",
        type=float,
        metavar="IOU",
        help="the values of --max-overlap that --suggest tries (default: 0.1 0.3 0.5 0.7)",
    )


def run(args: argparse.Namespace) -> int:
    if args.max_overlap and not args.suggest:
        raise InputError("--max-overlap needs --suggest")
    scorer, annotations = read_scoring(args, args.boundaries)
    figures = scorer.score(args.results, annotations)
    gain = figures.minus(scorer.score(args.baseline, annotations)) if args.baseline else None
    selections = None
    if args.suggest:
        limits = args.max_overlap or MAX_OVERLAPS
        selections = suggest_selections(args.results, annotations, limits, scorer.use_masks)
    if args.json:
        report: dict[str, object] = dict(figures.summary())
        if args.intervals:
            report["intervals"] = figures.intervals()
        if gain:
            report |= {"gain": gain.summary(), "gain_intervals": gain.intervals()}
        if selections is not None:
            report["selections"] = [asdict(selection) for selection in selections]
        print(json.dumps(report))
        return 0
    totals = figures.totals()
    print(_tables(figures, totals, scorer, args.intervals))
    if gain:
        print(f"\nGain over {args.baseline}")
        print(_tables(gain, totals, scorer, intervals=True, style="+.3f"))
    if selections is not None:
        print(f"\n{_suggestion(selections)}")
    return 0


def _tables(
    figures: Figures | Gain,
    totals: dict[str, float],
    scorer: Scorer,
    intervals: bool,
    style: str = ".3f",
) -> str:
    values, spans = figures.summary(), figures.intervals() if intervals else {}

    def cell(name: str) -> str:
        if not (name in values and totals[name]):
            return "-"
        value = values[name]
        return with_interval(value, spans[name], style) if intervals else f"{value:{style}}"

    sizes = ["", *scorer.size_ranges]
    rows = [["", "size", "objects", *(f"AR@{budget}" for budget in scorer.budgets)]]
    kinds: list[Kind] = ["mask", "box"]
    for kind in kinds:
        for size in dict.fromkeys([*sizes, "seen", "unseen"]):
            names = [figure_name(kind, size, budget) for budget in scorer.budgets]
            if names[0] in values:
                rows.append([kind, size or "all", f"{totals[names[0]]:.0f}", *map(cell, names)])
    if not (measures := [name for name in ("BR", "UE", "AVGIoU", "AIoU", "Eff") if name in totals]):
        return _aligned(rows)
    outlines = [[size or "all", *(cell(sized(name, size)) for name in measures)] for size in sizes]
    return f"{_aligned(rows)}\n\n{_aligned([['size', *measures], *outlines])}"


def _suggestion(selections: list[Selection]) -> str:
    if not selections:
        return "No threshold to suggest: no proposal finds an object."
    rows = [["max overlap", "min score", "precision", "recall", "F1", "count error", "count bias"]]
    for item in selections:
        rows.append(
            [
                "-" if item.max_overlap is None else str(item.max_overlap),
                str(item.min_score),
                *(f"{value:.3f}" for value in (item.precision, item.recall, item.f1)),
                f"{item.count_error:.2f}",
                f"{item.count_bias:+.2f}",
            ]
        )
    best = selections[0]
    overlap = "" if best.max_overlap is None else f" --max-overlap {best.max_overlap}"
    return f"{_aligned(rows)}\n\nFor one result per object: --min-score {best.min_score}{overlap}"


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)
