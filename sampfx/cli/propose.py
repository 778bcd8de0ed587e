"""`sampfx propose`"""

import argparse
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import sampfx
from sampfx.apis.choice import Choice
from sampfx.caller_state import without_optional_libraries
from sampfx.cli.model_options import add_model_arguments
from sampfx.cli.run_options import add_run_arguments, exit_status, start_run
from sampfx.errors import InputError
from sampfx.io.ledger import PICTURES_FOLDER
from sampfx.runs.counts import COUNTS_NAME, count_table
from sampfx.runs.propose import propose_files
from sampfx.runs.sources import sources_in, sources_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PHOTO_OR_FOLDER", help="folders include their subfolders")
    add("-o", "--out", type=Path, required=True, help="folder for proposals.json and pictures")
    add_model_arguments(parser)
    add("--objects", action="store_true", help=f"keep one mask per object, and write {COUNTS_NAME}")
    add("--min-area", type=float, metavar="PIXELS", help="the smallest of those objects")
    add("--max-area", type=float, metavar="PIXELS", help="the largest of those objects")
    add("--top", type=int, metavar="N", help="proposals per image (default: the model's number)")
    add("--min-score", type=float, metavar="S", help="drop proposals that score less")
    add(
        "--max-overlap",
        type=float,
        metavar="IOU",
        help="drop a proposal whose mask IoU with a better one is higher",
    )
    add(
        "--annotations",
        metavar="FILE",
        help="run on this COCO or LVIS file's images, under its ids; "
        "they are looked for in the given folders, or else near the file",
    )
    add(
        "--tile",
        type=int,
        metavar="PIXELS",
        help="run on overlapping tiles of this side, and on the whole image; 0 never does "
        "(default: a shipped model tiles large photographs)",
    )
    add(
        "--tile-scale",
        type=float,
        metavar="S",
        help="enlarge each tile by this factor (default: to the model's input size)",
    )
    add(
        "--batch-size",
        type=int,
        metavar="N",
        help="photographs at once: in a batch on a GPU, side by side on a CPU "
        "(default: 8, or the cores if they are fewer)",
    )
    add("--no-refine", dest="refine", action="store_false", help="give the coarse masks")
    add("--no-pictures", dest="pictures", action="store_false", help="write no pictures")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    choice = Choice(
        args.objects, args.top, args.min_score, args.max_overlap, args.min_area, args.max_area
    )
    if args.annotations:
        sources = sources_of(args.annotations, args.paths)
    elif args.paths:
        sources = sources_in(args.paths)
    else:
        raise InputError("give photographs, folders, or --annotations")
    # Only these import torch and mmdet, so a mistyped path has been reported at once.
    options = start_run(args)
    is_shipped = not Path(args.model).is_file()  # any other may need those libraries
    with without_optional_libraries() if args.owns_process and is_shipped else nullcontext():
        proposer = sampfx.Proposer(
            args.model,
            args.checkpoint,
            **choice.for_proposer(),
            tile=args.tile,
            tile_scale=args.tile_scale,
            refine=args.refine,
            device=args.device,
        )
    inputs = [args.annotations] if args.annotations else []
    further = {COUNTS_NAME: partial(count_table, proposer.classes)} if args.objects else {}
    summary = propose_files(
        proposer, sources, options, args.pictures, further, inputs, choice, args.batch_size
    )
    if summary and summary.results:
        print(f"Proposals for {summary}")
        if args.objects:
            print(f"Counts: {args.out / COUNTS_NAME}")
        if args.pictures:
            print(f"Pictures: {args.out / PICTURES_FOLDER}")
    return exit_status(summary)
