"""`sampfx deploy`"""

import argparse
from pathlib import Path

from sampfx.caller_state import importing_libraries
from sampfx.cli.model_options import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--out", type=Path, required=True, metavar="FILE.onnx", help="the file to write")
    add_model_arguments(parser, device=False)
    add(
        "--float32",
        action="store_true",
        help="no int8, and only ONNX's standard operators, for other runtimes and GPUs",
    )
    add("--no-refine", dest="refine", action="store_false", help="give the coarse masks")
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> int:
    with importing_libraries():
        from sampfx.apis.deployment import deploy

    options = {"refine": args.refine, "int8": not args.float32, "overwrite": args.overwrite}
    manifest = deploy(args.model, args.checkpoint, args.out, **options)
    print(f"{args.out}: {manifest.precision}, {args.out.stat().st_size / 1e6:.0f} MB")
    return 0
