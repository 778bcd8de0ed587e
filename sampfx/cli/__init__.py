"""The `sampfx` command: one module a subcommand, which parses, calls and prints.

A subcommand's module has `add_arguments(parser)` and `run(args) -> int`. Only the chosen one is
imported, so that `sampfx --help` is instant and `sampfx evaluate` never loads mmdet.
"""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from sampfx import __version__
from sampfx.errors import InputError

COMMANDS = {
    "propose": "find and outline the objects in photographs; count and measure them",
    "adapt": "learn the objects that you want, and their classes, from a few annotated images",
    "refine": "sharpen the masks of results or annotations, or make masks from their boxes",
    "evaluate": "score proposals against annotations",
    "analyze": "compare results in an HTML report",
    "explain": "draw a model's attention maps, and the refinement of one proposal",
    "windows": "count the windows that a model's attention keeps and prunes",
    "export": "write results as label maps, COCO annotations, YOLO labels or mmdet proposals",
    "inspect": "show how annotated objects fall on the pyramid, and the settings that fit",
    "convert": "write label maps, masks, or labelme's or YOLO's labels as a COCO annotation file",
    "protocol": "write the thesis' training, validation and test sets from COCO's and LVIS' files",
    "superpixels": "segment photographs into superpixels",
    "tune": "search a superpixel method's parameters on a data set",
    "ablate": "train and test configs, and compare them in one table",
    "deploy": "write a model as one ONNX file, which runs without torch",
    "models": "list the trained models that come with sampfx",
}

_NO_OPENGL = (
    "OpenCV needs a system library that is missing ({error}). Install it (Debian: libgl1 and "
    "libglib2.0-0), or run: pip uninstall -y opencv-python && "
    "pip install --no-deps --force-reinstall opencv-python-headless"
)
_NO_CACHE = "there is no place to keep the compiled kernels: set NUMBA_CACHE_DIR to a writable one"
# The libraries that sampfx imports, and that the small install in deploy/ leaves out.
FULL_INSTALL_ONLY = {"mmcv", "mmdet", "mmengine", "safetensors", "timm", "torch", "torchvision"}
FULL_INSTALL_ONLY |= {"huggingface_hub", "jinja2", "lvis", "matplotlib", "scipy", "skimage"}
_NOT_INSTALLED = (
    "this needs the full install with torch and MMDetection, and {name} is missing here. Run "
    "`pip install .` in a clone of sampfx, in an environment of its own. The small install runs "
    "only ONNX models: pass `--model FILE.onnx`, which `sampfx deploy` writes"
)


def _run(arguments: list[str], owns_process: bool) -> int:
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")  # mmengine's own import
    parser = argparse.ArgumentParser(
        prog="sampfx",
        description="Find and outline every object in a photograph, whatever its class.",
    )
    parser.add_argument("--version", action="version", version=f"sampfx {__version__}")
    parser.set_defaults(owns_process=owns_process)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            command = import_module(f"sampfx.cli.{name}")
            command.add_arguments(subparser)
    if not arguments:
        parser.exit(2, parser.format_help())
    args = parser.parse_args(arguments)  # exits unless a command was chosen
    return command.run(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. The status is 2 for input that cannot be used, and 130 after Ctrl-C."""
    if argv is None:  # the process is ours
        # As it ends, Python would spend over a second on searching torch's objects for garbage.
        atexit.register(gc.freeze)
    try:
        return _run(list(sys.argv[1:] if argv is None else argv), argv is None)
    except KeyboardInterrupt:
        print("sampfx: interrupted", file=sys.stderr)
        return 130
    except InputError as error:
        message, status = str(error), 2
    except OSError as error:  # a full disk, a folder without write permission
        message, status = str(error), 1
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name in FULL_INSTALL_ONLY:
            message, status = _NOT_INSTALLED.format(name=error.name), 1
        elif str(error).startswith(("libGL", "libglib", "libgthread", "libxcb")):
            message, status = _NO_OPENGL.format(error=error), 1
        else:
            raise
    except RuntimeError as error:  # a container in which the home folder is read-only too
        if not str(error).startswith("cannot cache function"):
            raise
        message, status = _NO_CACHE, 1
    print("sampfx: error:", *message.splitlines(), file=sys.stderr)
    return status
