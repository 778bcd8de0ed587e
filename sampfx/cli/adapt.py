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
    add(
        "annotations",
        nargs="+",
        metavar="ANNOTATIONS",
        help="COCO or LVIS files, with masks or boxes; for an image in several, the last counts",
    )
    add("-o", "--out", type=Path, required=True, metavar="FILE.safetensors", help="the new model")
    add_images_argument(parser)
    add_crowds_argument(parser)
    add(
        "--empty-is-background",
        action="store_true",
        help="images without annotations hold none of the objects (default: leave them out)",
    )
    add_model_arguments(parser)
    add(
        "--steps",
        type=int,
        metavar="N",
        help="training steps for fine-tuning; 0 skips it (default: by the number of images)",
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
        empty_is_background=args.empty_is_background,
        steps=args.steps,
        device=args.device,
        overwrite=args.overwrite,
        say=partial(print, flush=True),
    )
    expected, tiles = done.expected, f"tiles of {done.tile}" if done.tile else "no tiles"
    if done.is_adapted:
        print(
            f"Input size {done.input_size}, {tiles}, objects from a score of {expected.threshold}"
        )
    else:
        print("Nothing beat the starting model, so the file holds that. More images may help")
    right = expected.class_accuracy
    share = "" if right is None else f" ({right:.0%} of the found objects got the right one)"
    print(f"Classes: {', '.join(done.classes) or 'none'}{share}")
    print(f"On images like these, expect (95% intervals, from a test on {expected.images} images):")
    for name, value, (low, high) in (
        ("precision", expected.precision, expected.precision_interval),
        ("recall", expected.recall, expected.recall_interval),
    ):
        print(f"  {name} {value:.2f}, from {low:.2f} to {high:.2f}")
    print(f"Use it: sampfx propose PHOTOS -o OUT --objects --model {shlex.quote(str(args.out))}")
    return 0
