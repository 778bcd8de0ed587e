"""`sampfx superpixels`: label maps and pictures for photographs."""

import argparse
import ast
import json
import math
from pathlib import Path
from typing import Any

from sampfx.cli.file_options import add_crowds_argument
from sampfx.cli.run_options import add_overwrite_argument, exit_status
from sampfx.errors import InputError
from sampfx.evaluation.superpixels import average
from sampfx.runs.run import RunOptions
from sampfx.runs.superpixels import PATH_PARAMETERS, segment_files
from sampfx.superpixels import METHODS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("-o", "--out", required=True, help="the folder to write to")
    add_method_arguments(parser)
    parser.add_argument("--count", type=int, default=1000, help="superpixels (default: 1000)")
    parser.add_argument(
        "--annotations",
        help="a COCO or LVIS file, or a folder of label maps: measure against it",
    )
    parser.add_argument("--json", action="store_true", help="print the measures as one object")
    parser.add_argument("--no-pictures", action="store_true", help="write label maps only")
    add_crowds_argument(parser)
    add_overwrite_argument(parser)


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `sampfx tune` has too."""
    parser.add_argument(
        "--method",
        choices=METHODS,
        default="deepfh",
        metavar="M",
        help="%(choices)s (default: deepfh)",
    )
    parser.add_argument(
        "--set",
        type=setting,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="parameters of the method",
    )


def setting(text: str) -> tuple[str, Any]:
    """Split NAME=VALUE, where the value is a Python literal or else a string."""
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    if name in PATH_PARAMETERS:  # a folder may well be called 500
        return name, value
    return name, literal(value)


def literal(text: str) -> Any:
    """A number, truth value, None or list as Python writes it; anything else stays a string."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def run(args: argparse.Namespace) -> int:
    if args.json and args.annotations is None:
        raise InputError("--json prints the measures, which need --annotations")
    summary, qualities = segment_files(
        args.paths,
        RunOptions(Path(args.out), args.overwrite, show_progress=True),
        args.method,
        args.count,
        dict(args.set),
        args.annotations,
        pictures=not args.no_pictures,
        crowds_as=args.crowds_as,
    )
    scores = average(qualities).to_dict()
    if args.json:
        known = {name: None if math.isnan(value) else value for name, value in scores.items()}
        print(json.dumps(known | {"images": len(qualities)}))
    else:
        done = len(summary.done)
        print(f"wrote {done} of {done + len(summary.failures)} label maps to {args.out}")
        if qualities:
            print("  ".join(f"{name} {value:.4g}" for name, value in scores.items()))
    return exit_status(summary)
