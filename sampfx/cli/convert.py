"""`sampfx convert`"""

import argparse
import os
from pathlib import Path

from sampfx.applications.layouts import LAYOUTS, read_layout
from sampfx.errors import InputError
from sampfx.io.annotations.conversion import Conversion
from sampfx.io.annotations.instance_maps import read_instance_folder
from sampfx.io.annotations.labelme import holds_labelme_files, read_labelme_folder
from sampfx.io.annotations.object_masks import holds_object_masks, read_object_masks
from sampfx.io.annotations.yolo_folders import read_yolo_folder

SUMMARIES = {
    "label-maps": "images/NAME.jpg with masks/NAME.png, in which each value but 0 is one object",
    "object-masks": "one mask file for each object, in masks/ or masks/NAME/ beside images/",
    "labelme": "labelme's JSON files, one for each photograph",
    "yolo": "images/NAME.jpg with labels/NAME.txt, of polygons or boxes",
    **{name: "as its publishers lay it out" for name in LAYOUTS},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    layouts = parser.add_subparsers(dest="layout", required=True, metavar="LAYOUT")
    for name, summary in SUMMARIES.items():
        add = layouts.add_parser(name, help=summary, description=summary).add_argument
        add(
            "folder",
            metavar="FOLDER",
            help="the data set's folder; the output names its images relative to this",
        )
        add("-o", "--out", required=True, metavar="FILE", help="the COCO file to write")
        if name in ("label-maps", "labelme", "yolo"):
            add(
                "--images",
                metavar="FOLDER",
                help="the folder of photographs, if it is not in the usual place",
            )
        if name not in LAYOUTS:
            add(
                "--classes",
                nargs="+",
                default=(),
                metavar="NAME",
                help="the names of the classes, in the order of their numbers",
            )
        if name == "label-maps":
            add(
                "--masks",
                metavar="FOLDER",
                help="the folder of label maps, if it is not in the usual place",
            )
            add(
                "--class-maps",
                metavar="FOLDER",
                help="a folder of maps that hold each pixel's class as a number from 1",
            )
            add(
                "--parts",
                choices=("split", "join"),
                help="if one value covers several separate regions: split makes each region an "
                "object, and join makes them one object",
            )


def run(args: argparse.Namespace) -> int:
    try:
        found = _read(args)
        found.check()
    except InputError:
        _refuse_other_layout(args.layout, Path(os.path.abspath(args.folder)))
        raise
    found.write(args.out)
    print(f"{len(found.objects)} objects in {len(found.images)} images: {args.out}")
    return 0


def _read(args: argparse.Namespace) -> Conversion:
    if args.layout == "yolo":
        return read_yolo_folder(args.folder, args.images, args.classes)
    if args.layout == "labelme":
        return read_labelme_folder(args.folder, args.images, args.classes)
    if args.layout == "object-masks":
        return read_object_masks(args.folder, args.classes)
    if args.layout == "label-maps":
        folders = args.folder, args.images, args.masks, args.class_maps
        return read_instance_folder(*folders, args.classes, args.parts)
    return read_layout(args.layout, args.folder)


def _refuse_other_layout(layout: str, root: Path) -> None:
    """A reader's advice misleads if the folder is plainly in another layout."""
    for name, holds in (("labelme", holds_labelme_files), ("object-masks", holds_object_masks)):
        if name != layout and holds(root):
            raise InputError(f"{root} has {SUMMARIES[name]}; use `sampfx convert {name}`") from None
