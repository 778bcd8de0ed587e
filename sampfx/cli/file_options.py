"""The options by which several commands find their photographs and read annotations."""

import argparse


def add_images_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--images",
        nargs="+",
        default=(),
        metavar="FOLDER",
        help="the folders of the photographs (default: look near the file that lists them)",
    )


def add_crowds_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--crowds-as",
        choices=("objects", "crowds"),
        help="whether annotations with iscrowd=1 are single objects, as for masks from the brush "
        "of CVAT, or crowd regions, which are ignored",
    )
