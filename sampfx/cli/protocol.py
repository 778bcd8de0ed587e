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
        help="holds annotations/, with COCO 2014's and LVIS v1's files, and COCO's image folders",
    )
    add(
        "--size",
        type=int,
        default=SIZE,
        metavar="N",
        help="photographs of each validation and test set (default: %(default)s, as in the thesis)",
    )
    add("--overwrite", action="store_true", help=f"replace the sets in {FOLDER}")


def run(args: argparse.Namespace) -> int:
    written = write_thesis_sets(args.root, args.size, args.overwrite)
    rows = [[item.path.name, *map(str, item[1:])] for item in written]
    print(markdown_table([["Set", "Photographs", "Objects", "Lost to other sets"], *rows]))
    print(f"\nThe sets are in {args.root / FOLDER}")
    return 0
