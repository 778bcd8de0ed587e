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
        help="proposals per image (default: 10 100 1000)",
    )
    add(
        "--sizes",
        nargs="+",
        metavar="NAME=MIN:MAX",
        help="ranges of object area in pixels (default: s=0:1024 m=1024:9216 l=9216:inf)",
    )
    add("--relative", action="store_true", help="--sizes are shares of the image's area")
    add("--boxes", action="store_true", help="score boxes only, for annotations without masks")
    add_crowds_argument(parser)
    add(
        "--seen",
        nargs="+",
        metavar="CLASS",
        help="add AR on these classes and on the others; names, ids, or voc for PASCAL VOC's 20",
    )
    add(
        "--superpixels",
        nargs="+",
        default=(),
        metavar="FOLDER",
        help="add AIoU and effectiveness, from label maps as `sampfx superpixels` writes them",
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
        raise InputError(f"a size range reads like tiny=0:256; got {text!r}") from None
