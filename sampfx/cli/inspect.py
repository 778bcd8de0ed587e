"""`sampfx inspect`: how a data set's objects fall on the pyramid, and the settings that fit."""

import argparse
import json
from dataclasses import asdict

import numpy as np

from sampfx.cli.file_options import add_crowds_argument
from sampfx.errors import InputError
from sampfx.evaluation.level_fit import ADAPTIVE, FIXED, ObjectSizes, advise, count_on_levels
from sampfx.io.annotations import Shapes, read_annotations

# Each kind of head with the levels and the input size of its standard model.
MODELS = {
    "sampfx": (ADAPTIVE, ADAPTIVE.levels, 896),
    "attentionmask": (FIXED, FIXED.levels[1:-1], 1000),
}
BAR = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("annotations", metavar="ANNOTATIONS", help="a COCO or LVIS annotation file")
    add("--boxes", action="store_true", help="use the boxes, for annotations without masks")
    add_crowds_argument(parser)
    add(
        "--model",
        choices=MODELS,
        default="sampfx",
        help="the kind of model to check: sampfx's own, or the thesis' (default: %(default)s)",
    )
    add(
        "--levels",
        nargs="+",
        type=int,
        metavar="STRIDE",
        help="the strides of the pyramid levels to check (default: the model's)",
    )
    add(
        "--input-size",
        type=int,
        metavar="PIXELS",
        help="the longer side to which the images are resized (default: the model's)",
    )
    add(
        "--tile",
        type=int,
        metavar="PIXELS",
        help="assume that the images are cut into tiles of this side, and that each tile is "
        "resized to the input size",
    )
    add("--json", action="store_true", help="print one JSON object instead of a table")


def run(args: argparse.Namespace) -> int:
    for name, value in (("--input-size", args.input_size), ("--tile", args.tile)):
        if value is not None and value < 1:
            raise InputError(f"{name} must be positive; got {value}")
    heads, levels, input_size = MODELS[args.model]
    input_size = args.input_size or input_size
    shapes: Shapes = "boxes" if args.boxes else "masks"
    images = read_annotations(args.annotations, shapes, args.crowds_as).images
    objects = ObjectSizes.of([(i.boxes[~i.crowds], i.height, i.width) for i in images])
    if not (total := len(objects.sizes)):
        raise InputError(f"{args.annotations}: it holds only crowd regions, and no object")
    counts = count_on_levels(objects.at_input(input_size, args.tile), args.levels or levels, heads)
    advice = advise(objects, heads)
    if args.json:
        report = {"images": len(images), "objects": total, "share_seen": counts.share_seen}
        print(json.dumps({**report, **asdict(counts), "advice": asdict(advice)}))
        return 0

    low, median, high = np.quantile(objects.sizes, [0.05, 0.5, 0.95])
    print(f"{total} objects in {len(images)} images of up to {objects.photo_sides.max()} pixels")
    print(f"Longer side: median {median:.0f} pixels, nine in ten from {low:.0f} to {high:.0f}")
    print(f"\nAt an input size of {input_size}" + f", in tiles of {args.tile}" * bool(args.tile))
    rows = {f"S{level}": count for level, count in counts.levels.items()}
    rows = {"too small": counts.too_small, **rows, "too large": counts.too_large}
    if counts.between:
        rows["in a gap"] = counts.between
    for name, count in rows.items():
        bar = "#" * round(BAR * count / total)
        print(f"{name:>10} {count:>7} {count / total:>5.0%}  {bar}".rstrip())
    print(f"\nSettings that fit: {advice}")
    return 0
