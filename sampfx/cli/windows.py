"""`sampfx windows`"""

import argparse
import json

from sampfx.cli.file_options import add_crowds_argument, add_images_argument
from sampfx.cli.model_options import add_model_arguments, whole_image_proposer
from sampfx.cli.printing import markdown_table, print_error, with_interval
from sampfx.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("annotations", metavar="ANNOTATIONS", help="a COCO or LVIS annotation file")
    add_images_argument(parser)
    add_crowds_argument(parser)
    add(
        "--json",
        action="store_true",
        help="print one JSON object instead of a table; -1 marks a share with nothing to count",
    )
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    proposer = whole_image_proposer(args)
    from sampfx.apis.explanations import WINDOW_MEASURES, window_figures  # imports mmdet

    status = 0

    def report(error: InputError) -> None:
        nonlocal status
        status = 2
        print_error(error)

    figures = window_figures(proposer, args.annotations, args.images, True, report, args.crowds_as)
    values, spans, totals = figures.summary(), figures.intervals(), figures.totals()
    if args.json:
        print(json.dumps(values))
        return status

    def cell(name: str) -> str:
        return with_interval(values[name], spans[name]) if totals[name] else "-"

    rows = [["Level", *map(str.capitalize, WINDOW_MEASURES), "Objects"]]
    for level in dict.fromkeys(name.split()[-1] for name in figures.names):
        names = [f"{measure} {level}" for measure in WINDOW_MEASURES]
        rows.append([level, *map(cell, names), f"{totals[names[-1]]:.0f}"])
    print(markdown_table(rows))
    return status
