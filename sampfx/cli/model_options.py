"""The options that choose a trained model."""

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL

if TYPE_CHECKING:
    from sampfx.apis.proposer import Proposer


def add_model_arguments(parser: argparse.ArgumentParser, device: bool = True) -> None:
    add = parser.add_argument
    add(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_FILE",
        help="a name from `sampfx models`, a .safetensors or .onnx model, or a config "
        "(default: %(default)s)",
    )
    add("--checkpoint", metavar="FILE", help="the config's trained weights")
    if device:
        add("--device", metavar="D", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def whole_image_proposer(args: argparse.Namespace) -> "Proposer":
    with contextlib.redirect_stdout(sys.stderr):  # mmengine's log
        return sampfx.Proposer(args.model, args.checkpoint, tile=0, device=args.device)
