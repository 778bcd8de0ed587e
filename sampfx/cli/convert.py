"""`sampfx convert`"""

import argparse

from sampfx.applications.layouts import LAYOUTS, read_layout
from sampfx.io.instance_maps import read_instance_folder
from sampfx.io.yolo_folders import read_yolo_folder

SUMMARIES = {
    "label-maps": "images/NAME.jpg with masks/NAME.png, in which each value but 0 is one object",
    "yolo": "images/NAME.jpg with labels/NAME.txt, of polygons or boxes",
    **{name: "as its publishers lay it out" for name in LAYOUTS},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    layouts = parser.add_subparsers(dest="layout", required=True, metavar="LAYOUT")
    for name, summary in SUMMARIES.items():
        add = layouts.add_parser(name, help=summary, description=summary).add_argument
        add("folder", metavar="FOLDER", help="file names are written relative to it")
        add("-o", "--out", required=True, metavar="FILE", help="the COCO file to write")
        if name not in LAYOUTS:
            add("--images", metavar="FOLDER", help="the photographs, if they lie elsewhere")
            add("--classes", nargs="+", default=(), metavar="NAME", help="in the order of numbers")
        if name == "label-maps":
            add("--masks", metavar="FOLDER", help="the label maps, if they lie elsewhere")
            add("--class-maps", metavar="FOLDER", help="label maps of each pixel's class")
            add(
                "--parts",
                choices=("split", "join"),
                help="whether separate regions of one value are objects of their own",
            )


def run(args: argparse.Namespace) -> int:
    if args.layout == "yolo":
        found = read_yolo_folder(args.folder, args.images, args.classes)
    elif args.layout == "label-maps":
        folders = args.folder, args.images, args.masks, args.class_maps
        found = read_instance_folder(*folders, args.classes, args.parts)
    else:
        found = read_layout(args.layout, args.folder)
    found.write(args.out)
    print(f"{len(found.objects)} objects in {len(found.images)} images: {args.out}")
    return 0
