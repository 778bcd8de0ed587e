"""`sampfx protocol`"""

import argparse
from pathlib import Path

from sampfx.cli.printing import markdown_table
from sampfx.evaluation.protocol import FOLDER, SIZE, write_thesis_sets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "root",
        type=Path,
        metavar="FOLDER",
        help="the COCO folder, with its image folders and with the annotation files of COCO 2014 "
        "and LVIS v1 in annotations/",
    )
    add(
        "--size",
        type=int,
        default=SIZE,
        metavar="N",
        help="the number of photographs in each validation and test set (default: %(default)s, as"
        " in the thesis)",
    )
    add("--overwrite", action="store_true", help=f"replace the sets in {FOLDER}")


def run(args: argparse.Namespace) -> int:
    written = write_thesis_sets(args.root, args.size, args.overwrite)
    rows = [[item.path.name, *map(str, item[1:])] for item in written]
    print(markdown_table([["Set", "Photographs", "Objects", "Moved to other sets"], *rows]))
    print(f"\nThe sets are in {args.root / FOLDER}")
    return 0
