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
from sampfx.evaluation.measurements import check_pixel_size
from sampfx.io.ledger import PICTURES_FOLDER
from sampfx.runs.object_tables import COUNTS_NAME, OBJECTS_NAME, count_table
from sampfx.runs.propose import propose_files
from sampfx.runs.sources import sources_in, sources_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PHOTO_OR_FOLDER",
        help="photographs, or folders of them; subfolders are included",
    )
    add("-o", "--out", type=Path, required=True, help="the folder for proposals.json and pictures")
    add(
        "--annotations",
        metavar="FILE",
        help="run on the images that this COCO or LVIS file lists, and use its image ids; "
        "the images are looked for in the given folders, or else near the file",
    )
    add("--no-pictures", dest="pictures", action="store_false", help="write no pictures")
    add_run_arguments(parser)

    add = parser.add_argument_group("counting and measuring").add_argument
    add(
        "--objects",
        action="store_true",
        help="keep one mask for each object, number the objects in the pictures, "
        f"and write {COUNTS_NAME} and {OBJECTS_NAME}",
    )
    add(
        "--pixel-size",
        type=float,
        metavar="LENGTH",
        help=f"the side of one pixel in a unit of your choice, which {OBJECTS_NAME} then uses "
        "(default: it measures in pixels)",
    )
    add("--min-area", type=float, metavar="PIXELS", help="drop objects that have fewer pixels")
    add("--max-area", type=float, metavar="PIXELS", help="drop objects that have more pixels")

    add = parser.add_argument_group("selecting masks").add_argument
    add(
        "--top",
        type=int,
        metavar="N",
        help="keep only the best N masks of each image (default: as many as the model gives)",
    )
    add("--min-score", type=float, metavar="S", help="drop masks whose score is below S")
    add(
        "--max-overlap",
        type=float,
        metavar="IOU",
        help="drop a mask if it has a higher IoU than this with a better one",
    )

    add_model_arguments(parser)
    add = parser.add_argument_group("how the model runs").add_argument
    add(
        "--tile",
        type=int,
        metavar="PIXELS",
        help="run on overlapping tiles with this side, and on the whole image; 0 uses the whole "
        "image alone (default: a shipped model zooms in where it sees small objects)",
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
        help="how many photographs are processed at once "
        "(default: 8, or on a CPU the number of cores if that is lower)",
    )
    add(
        "--no-refine",
        dest="refine",
        action="store_false",
        help="skip the refinement of outlines, and give the coarse masks",
    )


def run(args: argparse.Namespace) -> int:
    choice = Choice(
        args.objects, args.top, args.min_score, args.max_overlap, args.min_area, args.max_area
    )
    if args.pixel_size is not None and not args.objects:
        raise InputError(f"--pixel-size needs --objects, which writes {OBJECTS_NAME}")
    check_pixel_size(pixel_size := 1.0 if args.pixel_size is None else args.pixel_size)
    if args.annotations:
        sources = sources_of(args.annotations, args.paths)
    elif args.paths:
        sources = sources_in(args.paths)
    else:
        raise InputError("there is nothing to run on: give photographs, folders or --annotations")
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
        proposer,
        sources,
        options,
        args.pictures,
        further,
        inputs,
        choice,
        args.batch_size,
        pixel_size,
    )
    if summary and summary.results:
        print(f"Proposals for {summary}")
        if args.objects:
            print(f"Counts: {args.out / COUNTS_NAME}")
            print(f"Measurements: {args.out / OBJECTS_NAME}")
        if args.pictures:
            print(f"Pictures: {args.out / PICTURES_FOLDER}")
    return exit_status(summary)
