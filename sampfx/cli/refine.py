"""`sampfx refine`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sampfx.cli.file_options import add_crowds_argument, add_images_argument
from sampfx.cli.run_options import add_run_arguments, exit_status, start_run
from sampfx.runs.refine import refine_files

if TYPE_CHECKING:
    from sampfx.apis.refinement import Refiner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        metavar="RESULTS",
        help="COCO results with masks, the folder of a run, or an annotation file to sharpen",
    )
    add(
        "--annotations", metavar="FILE", help="the COCO or LVIS file that lists the results' images"
    )
    add_images_argument(parser)
    add_crowds_argument(parser)
    add("-o", "--out", type=Path, required=True, help="folder for proposals.json")
    add("--checkpoint", metavar="FILE", help="a refiner's weights (default: the shipped ones)")
    add("--config", metavar="FILE", help="that refiner's config, if its model is another")
    add("--device", metavar="D", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    def load() -> "Refiner":
        # Only this imports torch and mmdet, so bad input has been reported at once.
        from sampfx.apis.refinement import Refiner

        return Refiner(args.checkpoint, args.config, args.device)

    options = start_run(args)
    inputs = args.results, args.annotations, args.images
    summary = refine_files(load, *inputs, options, args.crowds_as)
    if summary and summary.results:
        print(f"Refined {summary}")
    return exit_status(summary)
