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
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PHOTO_OR_FOLDER",
        help="photographs, or folders that are searched with their subfolders",
    )
    parser.add_argument(
        "-o", "--out", required=True, help="folder for the label maps and the pictures"
    )
    add_method_arguments(parser)
    parser.add_argument(
        "--count",
        type=int,
        default=1000,
        help="the number of superpixels in each image (default: 1000)",
    )
    parser.add_argument(
        "--annotations",
        help="score the superpixels against this COCO or LVIS file, or folder of true label maps",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the scores as one JSON object; needs --annotations",
    )
    parser.add_argument("--no-pictures", action="store_true", help="write only the label maps")
    add_crowds_argument(parser)
    add_overwrite_argument(parser)


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `sampfx tune` has too."""
    parser.add_argument(
        "--method",
        choices=METHODS,
        default="deepfh",
        metavar="M",
        help="one of %(choices)s; ea- stands for edge-adaptive (default: deepfh)",
    )
    parser.add_argument(
        "--set",
        type=setting,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="set parameters of the method, such as sigma=1",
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
