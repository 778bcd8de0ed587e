"""`sampfx export`: any generator's COCO results as input for a detector or a labelling tool."""

import argparse
from pathlib import Path

from sampfx.apis.export import FORMATS, HOLDOUT, export
from sampfx.cli.file_options import add_images_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", help="COCO results, or the output folder of a run")
    add(
        "--format",
        required=True,
        choices=FORMATS,
        help="proposals for mmdet's LoadProposals, COCO annotations, or YOLO segmentation labels",
    )
    add("-o", "--out", type=Path, required=True, help="a folder, or a .pkl or .json file")
    add("--annotations", metavar="FILE", help="take the images' names and sizes from this file")
    add_images_argument(parser)
    add("--top", type=int, metavar="N", help="results per image")
    add("--min-score", type=float, metavar="S", help="drop results that score less")
    add(
        "--max-overlap",
        type=float,
        metavar="IOU",
        help="drop a result whose mask IoU with a better one is higher",
    )
    add("--all", action="store_true", help="write labels of all results, however they overlap")
    add(
        "--holdout",
        type=float,
        default=HOLDOUT,
        metavar="SHARE",
        help="yolo: the share of the images for validation (default: %(default)s)",
    )
    add("--rle", action="store_true", help="coco: write RLE instead of polygons")
    add("--overwrite", action="store_true", help="replace labels or proposals that exist")


def run(args: argparse.Namespace) -> int:
    summary = export(
        args.results,
        args.format,
        args.out,
        annotations=args.annotations,
        images=args.images,
        top=args.top,
        min_score=args.min_score,
        max_overlap=args.max_overlap,
        every=args.all,
        rle=args.rle,
        holdout=args.holdout,
        overwrite=args.overwrite,
    )
    print(f"{summary.objects:,} results in {summary.images:,} images: {summary.path}")
    if not summary.has_photographs and not (args.out / "images").exists():
        print(f"The photographs were not found: pass --images, or link them at {args.out}/images")
    return 0
