"""`sampfx refine`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL
from sampfx.cli.file_options import add_crowds_argument, add_images_argument
from sampfx.cli.run_options import add_run_arguments, exit_status, start_run
from sampfx.errors import InputError
from sampfx.io.annotations import is_annotation_file
from sampfx.runs.from_boxes import ANNOTATIONS_NAME, outline_files
from sampfx.runs.refine import refine_files

if TYPE_CHECKING:
    from sampfx.apis.proposer import Proposer
    from sampfx.apis.refinement import Refiner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        metavar="FILE_OR_RUN",
        help="a COCO annotation file, a file of COCO results, or the output folder of a run",
    )
    add("-o", "--out", type=Path, required=True, help="the folder for the new masks")
    add(
        "--from-boxes",
        action="store_true",
        help="make a mask for each object that has only a box, instead of sharpening masks",
    )
    add(
        "--annotations",
        metavar="FILE",
        help="a COCO or LVIS file that lists the images; results without a file_name need it",
    )
    add_images_argument(parser)
    add_crowds_argument(parser)
    add(
        "--model",
        metavar="NAME_OR_FILE",
        help=f"with --from-boxes: the model that makes the masks (default: {DEFAULT_MODEL})",
    )
    add(
        "--checkpoint",
        metavar="FILE",
        help="other weights for the refiner, or with --from-boxes for the model",
    )
    add("--config", metavar="FILE", help="another config for the refiner, to change its settings")
    add("--device", metavar="D", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    # Only these two import torch and mmdet, so bad input has been reported at once.
    def load_refiner() -> "Refiner":
        from sampfx.apis.refinement import Refiner

        return Refiner(args.checkpoint, args.config, args.device)

    def load_proposer() -> "Proposer":
        return sampfx.Proposer(args.model or DEFAULT_MODEL, args.checkpoint, device=args.device)

    if args.from_boxes and args.config:
        raise InputError(
            "--config is for the refiner, which --from-boxes does not use: see --model"
        )
    if args.model and not args.from_boxes:
        raise InputError("--model needs --from-boxes. For another refiner, pass --checkpoint")
    arguments = args.results, args.annotations, args.images, start_run(args), args.crowds_as
    if args.from_boxes:
        summary = outline_files(load_proposer, *arguments)
    else:
        summary = refine_files(load_refiner, *arguments)
    if summary and summary.results:
        print(f"{'Masks for' if args.from_boxes else 'Refined'} {summary}")
        if args.from_boxes and is_annotation_file(Path(args.results)):
            print(f"Annotations: {args.out / ANNOTATIONS_NAME}")
    return exit_status(summary)
