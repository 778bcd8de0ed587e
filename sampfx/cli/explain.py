"""`sampfx explain`"""

import argparse
from pathlib import Path

from sampfx.cli.model_options import add_model_arguments, whole_image_proposer
from sampfx.cli.printing import print_error
from sampfx.errors import InputError
from sampfx.io.atomic import atomic_file
from sampfx.runs.output_folder import claim_file
from sampfx.runs.sources import Source, sources_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        metavar="PHOTO_OR_FOLDER",
        help="photographs, or folders that are searched with their subfolders",
    )
    add("-o", "--out", type=Path, required=True, help="folder for the pictures")
    add(
        "--proposal",
        type=int,
        default=1,
        metavar="N",
        help="draw the refinement of the Nth best proposal (default: 1)",
    )
    add_model_arguments(parser)
    add("--overwrite", action="store_true", help="replace pictures that exist")


def run(args: argparse.Namespace) -> int:
    if args.proposal < 1:
        raise InputError(f"--proposal counts from 1, which is the best; got {args.proposal}")
    sources = sources_in(args.paths)
    for source in sources:
        for kind in ("attention", "refinement"):
            claim_file(_picture(args.out, source, kind), [], args.overwrite)
    proposer = whole_image_proposer(args)
    from sampfx.apis.explanations import explain  # imports mmdet

    status = 0
    for source in sources:
        try:
            pictures = explain(proposer, source.path, args.proposal)
        except InputError as error:
            print_error(error)
            status = 2
            continue
        for kind, picture in pictures.items():
            with atomic_file(path := _picture(args.out, source, kind)) as file:
                picture.save(file, "JPEG", quality=90)
            print(path)
    return status


def _picture(out: Path, source: Source, kind: str) -> Path:
    return out / f"{source.output_name}.{kind}.jpg"
