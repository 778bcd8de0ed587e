"""What the commands that own an output folder have in common."""

import argparse

from sampfx.runs.ranks import LAUNCHERS, join_ranks
from sampfx.runs.run import RunOptions, RunSummary


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace what is in the output folder even if it holds results for other inputs, "
        "was edited, or was not written by this command",
    )


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_overwrite_argument(parser)
    parser.add_argument(
        "--launcher",
        choices=["none", *LAUNCHERS],
        help="divide the images among the processes that torchrun (pytorch) or srun (slurm) has "
        "started; none works alone (default: detected)",
    )


def start_run(args: argparse.Namespace) -> RunOptions:
    """Meet the other ranks, if there are any, which imports torch."""
    return RunOptions(args.out, args.overwrite, True, join_ranks(args.launcher, args.device))


def exit_status(summary: RunSummary | None) -> int:
    """Only the first rank reports failed images: a launcher would kill it for another's status."""
    return 2 if summary and summary.failures else 0
