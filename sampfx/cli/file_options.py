"""The options by which several commands find their photographs and read annotations."""

import argparse


def add_images_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--images",
        nargs="+",
        default=(),
        metavar="FOLDER",
        help="the photographs (default: looked for near the file that lists them)",
    )


def add_crowds_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--crowds-as",
        choices=("objects", "crowds"),
        help="what iscrowd=1 marks in the annotations; CVAT puts it on every brush mask",
    )
