"""`sampfx analyze`: one HTML report that compares any generators' COCO results."""

import argparse
from pathlib import Path

from sampfx.apis.analysis import REPORT_NAME, analyze
from sampfx.cli.file_options import add_images_argument
from sampfx.cli.printing import print_error
from sampfx.cli.run_options import add_overwrite_argument
from sampfx.cli.scoring_options import add_scoring_arguments, read_scoring
from sampfx.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        nargs="+",
        metavar="RESULTS",
        help="COCO results files, or output folders of `sampfx propose`; the first is the baseline",
    )
    add(
        "--annotations",
        required=True,
        metavar="FILE",
        help="a COCO or LVIS file with the true objects",
    )
    add_images_argument(parser)
    add("-o", "--out", type=Path, required=True, help="folder for report.html and its tables")
    add(
        "--names",
        nargs="+",
        metavar="NAME",
        help="what the report calls each of the RESULTS (default: their paths)",
    )
    add_scoring_arguments(parser)
    add_overwrite_argument(parser)


def run(args: argparse.Namespace) -> int:
    results = args.results
    if args.names:
        if not len(set(args.names)) == len(args.names) == len(results):
            raise InputError(f"--names needs {len(results)} different names; got {args.names}")
        results = dict(zip(args.names, results, strict=True))
    scorer, annotations = read_scoring(args, boundaries=not args.boxes)
    failures = analyze(results, annotations, args.out, args.images, scorer, args.overwrite)
    for failure in failures:
        print_error(failure)
    print(f"Report: {args.out / REPORT_NAME}")
    return 2 if failures else 0
