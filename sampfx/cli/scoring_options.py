"""The options that say what to measure, shared by `sampfx evaluate` and `sampfx analyze`."""

import argparse
from dataclasses import replace

from sampfx.cli.file_options import add_crowds_argument
from sampfx.errors import InputError
from sampfx.evaluation.classes import category_ids
from sampfx.evaluation.recall import BUDGETS, SIZE_RANGES
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import Annotations


def add_scoring_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--budgets",
        nargs="+",
        type=int,
        default=BUDGETS,
        metavar="N",
        help="compute the average recall (AR) of each image's best N proposals (default: 10 100 "
        "1000)",
    )
    add(
        "--sizes",
        nargs="+",
        metavar="NAME=MIN:MAX",
        help="also report objects by size, in these ranges of area in pixels (default: s=0:1024 "
        "m=1024:9216 l=9216:inf)",
    )
    add(
        "--relative",
        action="store_true",
        help="read --sizes as shares of the image's area, from 0 to 1",
    )
    add("--boxes", action="store_true", help="score boxes only, for annotations without masks")
    add_crowds_argument(parser)
    add(
        "--seen",
        nargs="+",
        metavar="CLASS",
        help="the classes that the model was trained on, as names or ids, or voc for the 20 of "
        "PASCAL VOC; adds AR on these classes and on the others",
    )
    add(
        "--superpixels",
        nargs="+",
        default=(),
        metavar="FOLDER",
        help="folders of label maps from `sampfx superpixels`; adds the best IoU that those "
        "superpixels allow (AIoU), and the share of it that the results reach (Eff)",
    )


def read_scoring(args: argparse.Namespace, boundaries: bool) -> tuple[Scorer, Annotations]:
    """Check the options, then read `args.annotations` as they ask."""
    if args.relative and not args.sizes:
        raise InputError("--relative needs --sizes")
    scorer = Scorer(
        budgets=list(dict.fromkeys(args.budgets)),
        size_ranges=dict(map(_parse_size, args.sizes)) if args.sizes else SIZE_RANGES,
        relative=args.relative,
        boundaries=boundaries,
        superpixels=args.superpixels,
        use_masks=not args.boxes,
        crowds_as=args.crowds_as,
    )
    annotations = scorer.read(args.annotations)
    if args.seen:
        scorer = replace(scorer, seen=category_ids(annotations, args.seen))
    return scorer, annotations


def _parse_size(text: str) -> tuple[str, tuple[float, float]]:
    try:
        name, limits = text.split("=")
        low, high = limits.split(":")
        return name, (float(low), float(high))
    except ValueError:
        raise InputError(f"--sizes takes NAME=MIN:MAX, like tiny=0:256; got {text!r}") from None
