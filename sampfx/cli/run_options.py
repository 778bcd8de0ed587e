"""What the commands that own an output folder have in common."""

import argparse

from sampfx.runs.ranks import LAUNCHERS, join_ranks
from sampfx.runs.run import RunOptions, RunSummary


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace the results for other inputs, files that were changed by hand, "
        "and files that this command did not write",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_overwrite_argument(parser)
    parser.add_argument(
        "--launcher",
        choices=["none", *LAUNCHERS],
        help="share the images among the ranks of torchrun or srun (default: if there are several)",
    )


def start_run(args: argparse.Namespace) -> RunOptions:
    """Meet the other ranks, if there are any, which imports torch."""
    return RunOptions(args.out, args.overwrite, True, join_ranks(args.launcher, args.device))


def exit_status(summary: RunSummary | None) -> int:
    """Only the first rank reports failed images: a launcher would kill it for another's status."""
    return 2 if summary and summary.failures else 0
