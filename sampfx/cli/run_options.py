"""What the commands that write shards have in common."""

import argparse

from sampfx.runs.ranks import LAUNCHERS
from sampfx.runs.sharded_run import RunSummary


def add_launcher_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launcher",
        choices=["none", *LAUNCHERS],
        help="share the images among the ranks of torchrun or srun (default: if there are several)",
    )


def exit_status(summary: RunSummary | None) -> int:
    """Only the first rank reports failed images: a launcher would kill it for another's status."""
    return 2 if summary and summary.failures else 0
