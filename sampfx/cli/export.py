"""`sampfx export`: any generator's COCO results as input for a detector or a labelling tool."""

import argparse
from pathlib import Path

from sampfx.apis.export import FORMATS, HOLDOUT, export
from sampfx.cli.file_options import add_images_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", help="the output folder of a run, or a file of COCO results")
    add(
        "--format",
        required=True,
        choices=FORMATS,
        help="label-maps: a TIFF for each photograph, in which each object has its number; "
        "coco: an annotation file; yolo: a folder that Ultralytics trains on; "
        "mmdet: a proposal file for LoadProposals",
    )
    add(
        "-o",
        "--out",
        type=Path,
        required=True,
        help="the folder to write into; for coco also a .json file, and for mmdet a .pkl file",
    )
    add(
        "--annotations",
        metavar="FILE",
        help="a COCO file that lists the images; results without a file_name need it",
    )
    add_images_argument(parser)
    add("--top", type=int, metavar="N", help="keep only the best N results of each image")
    add("--min-score", type=float, metavar="S", help="drop results whose score is below S")
    add(
        "--max-overlap",
        type=float,
        metavar="IOU",
        help="drop a result if its mask has a higher IoU than this with a better one",
    )
    add("--all", action="store_true", help="export all results as labels, even if many overlap")
    add(
        "--holdout",
        type=float,
        default=HOLDOUT,
        metavar="SHARE",
        help="for yolo: the share of the images that is used for validation (default: %(default)s)",
    )
    add("--rle", action="store_true", help="for coco: write exact masks as RLE, not as polygons")
    add("--overwrite", action="store_true", help="replace files that exist, even edited ones")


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
    images = f"{summary.images:,} image" + "s" * (summary.images != 1)
    print(f"{summary.objects:,} results in {images}: {summary.path}")
    if not summary.has_photographs and not (args.out / "images").exists():
        print(f"The photographs were not found: pass --images, or link them at {args.out}/images")
    return 0
