"""`sampfx adapt`"""

import argparse
import shlex
import signal
import sys
from functools import partial
from pathlib import Path

from sampfx.apis.adaptation import adapt
from sampfx.cli.file_options import add_crowds_argument, add_images_argument
from sampfx.cli.model_options import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("annotations", metavar="ANNOTATIONS", help="a COCO or LVIS file, with masks or boxes")
    add("-o", "--out", type=Path, required=True, metavar="FILE.safetensors", help="the new model")
    add_images_argument(parser)
    add_crowds_argument(parser)
    add_model_arguments(parser)
    add(
        "--steps",
        type=int,
        metavar="N",
        help="of fine-tuning; 0 never tries it (default: by the number of images)",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> int:
    if args.owns_process:  # by default SIGTERM ends a process at once, and leaves its files
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    done = adapt(
        args.annotations,
        args.out,
        args.images,
        model=args.model,
        checkpoint=args.checkpoint,
        crowds_as=args.crowds_as,
        steps=args.steps,
        device=args.device,
        overwrite=args.overwrite,
        say=partial(print, flush=True),
    )
    expected, tiles = done.expected, f"tiles of {done.tile}" if done.tile else "no tiles"
    print(f"Input size {done.input_size}, {tiles}, objects from a score of {expected.threshold}")
    print(f"Classes: {', '.join(done.classes)}")
    figures = f"precision {expected.precision:.2f}, recall {expected.recall:.2f}"
    if expected.class_accuracy is not None:
        figures += f", {expected.class_accuracy:.0%} of the classes right"
    print(f"Expect {figures} on images like these")
    print(f"Use it: sampfx propose PHOTOS -o OUT --objects --model {shlex.quote(str(args.out))}")
    return 0
