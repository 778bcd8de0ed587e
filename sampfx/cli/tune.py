"""`sampfx tune`: search a superpixel method's parameters, or plot their influence."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sampfx.apis.tuning import OBJECTIVES, Trial, Tuner, config_fragment, load_sample
from sampfx.cli.file_options import add_crowds_argument
from sampfx.cli.printing import print_error
from sampfx.cli.superpixels import add_method_arguments, literal
from sampfx.errors import InputError
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.io.atomic import atomic_file
from sampfx.runs.output_folder import claim_file
from sampfx.superpixels.methods import check_settings
from sampfx.visualization.superpixels import plot_curves


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="FOLDER", help="the folder of photographs")
    add(
        "--annotations",
        required=True,
        help="the true segmentations: a COCO or LVIS file, or a folder of label maps",
    )
    add_crowds_argument(parser)
    add(
        "-o",
        "--out",
        required=True,
        help="the .py config file to write the best parameters to; with --sweep, a .png plot",
    )
    add_method_arguments(parser)
    add(
        "--counts",
        type=int,
        nargs="+",
        required=True,
        metavar="N",
        help="the numbers of superpixels; each gets parameters of its own",
    )
    add(
        "--strides",
        type=int,
        nargs="+",
        metavar="S",
        help="for each count, the stride of the pyramid level that will use it; the count is then"
        " judged only on objects that are 4 to 8 strides long",
    )
    add(
        "--input-side",
        type=int,
        metavar="PIXELS",
        help="the longer side of the detector's input; larger images are reduced to it",
    )
    add(
        "--search",
        type=_values,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=A,B,...",
        help="the parameters and values to try (default: the method's usual ranges)",
    )
    add(
        "--objective",
        choices=OBJECTIVES,
        default="OSQ",
        help="the metric to maximise: overall segmentation quality, or achievable IoU (default: "
        "OSQ)",
    )
    add("--rounds", type=int, default=2, help="how often to go through all parameters (default: 2)")
    add("--limit", type=int, default=50, metavar="N", help="use at most N images (default: 50)")
    add(
        "--skip", type=int, default=0, metavar="N", help="leave out the first N images (default: 0)"
    )
    add(
        "--sweep",
        action="store_true",
        help="plot the effect of each parameter, instead of searching for the best values",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> int:
    suffix = ".png" if args.sweep else ".py"
    if Path(args.out).suffix != suffix:
        raise InputError(f"{args.out}: the output is a {suffix} file, so give -o that suffix")
    start, space = dict(args.set), dict(args.search)
    check_settings(args.method, args.counts, dict.fromkeys(space) | start)
    found = read_segmented_images(args.images, args.annotations, args.crowds_as)
    inputs = [path for item in found for path in (item.path, *item.files)]
    claim_file(Path(args.out), inputs, args.overwrite)
    if args.limit < 1 or not 0 <= args.skip < len(found):
        raise InputError(
            f"--skip {args.skip} --limit {args.limit} leaves none of {len(found)} images"
        )
    samples, failures = [], []
    for item in found[args.skip : args.skip + args.limit]:
        try:
            samples.append(load_sample(item, len(args.counts), args.strides, args.input_side))
        except InputError as error:
            failures.append(error)
    if not samples:
        raise failures[0]
    for failure in failures:
        print_error(failure)
    status = 2 if failures else 0
    with tqdm(unit="trial", disable=None) as bar:
        tuner = Tuner(samples, args.method, args.counts, start, space, on_trial=bar.update)
        if args.sweep:
            swept = list(tuner.sweep())
        else:
            trials = tuner.tune(args.objective, args.rounds)

    if args.sweep:
        _print([({name: trial.params[name]}, trial) for name, trial in swept])
        with atomic_file(args.out) as file:
            plot_curves(_curves(swept), file)
        return status
    _print([(trial.params, trial) for trial in trials])
    comment = f"By `sampfx tune`: the best {args.objective} on {len(samples)} images"
    comment += f" of {Path(args.annotations).name}."
    if args.strides:
        comment += f"\nEach level is judged on the objects that fit its stride in {args.strides}"
        comment += f",\nat an input side of {args.input_side}." if args.input_side else "."
    with atomic_file(args.out) as file:
        file.write(config_fragment(args.method, trials, comment).encode())
    return status


def _values(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    if not name or not values:
        raise argparse.ArgumentTypeError(f"expected NAME=A,B,..., got {text!r}")
    return name, [literal(value) for value in values.split(",")]


def _print(rows: list[tuple[dict[str, Any], Trial]]) -> None:
    print(*(f"{name:>6}" for name in rows[0][1].quality.to_dict()))
    for params, trial in rows:
        count, *scores = trial.quality.to_dict().values()
        settings = (f"{name}={value}" for name, value in params.items())
        print(f"{count:6.0f}", *(f"{score:.4f}" for score in scores), "", *settings)


def _curves(swept: list[tuple[str, Trial]]) -> dict:
    rows: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: ([], []))))
    for name, trial in swept:
        for measure in ("BR", "UE", "OSQ"):
            xs, ys = rows[name][measure][f"{trial.count} superpixels"]
            xs.append(trial.params[name])
            ys.append(trial.quality.to_dict()[measure])
    return rows
