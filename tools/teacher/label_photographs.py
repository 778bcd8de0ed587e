"""Let SAM 2.1 find a training set's objects, and outline the labelled and the detected ones.

Writes two files of COCO results for `ProposalDataset`: `model_labels.json`, and `outlines.json` for
its `model_outlines`. After an interruption it goes on where it was.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from ground import Ground, draw_cells, spans_edge
from mmengine import Config
from prompts import Answers
from search import EFFORTS
from teacher import Teacher
from tqdm import tqdm

from sampfx.io.annotations import read_annotations
from sampfx.io.results.writing import to_records, write_results

# The photographs from which the look of the ground is learnt.
EXAMPLES = 300
Settings = tuple[Path, Path, Path, str]


@cache
def teacher(config: Path, detections: Path, output: Path, effort: str) -> Teacher:
    """Each process has its own."""
    return Teacher(Config.fromfile(config), detections, output / "teacher", EFFORTS[effort])


def examples(settings: Settings, index: int) -> list[np.ndarray]:
    _, view, finds, _ = teacher(*settings).look_at(index)
    return [draw_cells(view, masks) for masks in finds.examples()]


def records(settings: Settings, ground: Ground, index: int) -> tuple[list[dict], list[dict]]:
    """A photograph's model labels, and its redrawn outlines."""
    key, view, finds, redrawn = teacher(*settings).look_at(index)
    both = Answers.cat([finds.detected, finds.found], view.photo)
    # A subject that fills the photograph spans its edge too, but does not look like ground.
    limits = np.where(spans_edge(both.masks), 0.1, 0.4)
    limits[: len(finds.detected.masks)] = 0.5
    is_ground = ground.chances(view, both.masks) > limits
    return named(key, both, finds.kinds(is_ground)), named(key, *finds.outlines(redrawn))


def named(key: int, answers: Answers, kinds: list[str]) -> list[dict]:
    rows = zip(to_records(key, "", answers.scores, answers.masks), kinds, strict=True)
    return [record | {"category_name": kind} for record, kind in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="a training config, on a frozen SAM2Encoder")
    parser.add_argument("detections", type=Path, help="from detect_objects.py")
    parser.add_argument("output", type=Path, help="the folder to write")
    parser.add_argument("--processes", type=int, default=1, help="which share a GPU (default: 1)")
    parser.add_argument(
        "--effort", choices=EFFORTS, default="thorough", help="of the search (default: thorough)"
    )
    arguments = parser.parse_args()
    settings = arguments.config, arguments.detections, arguments.output, arguments.effort
    count = len(read_annotations(Config.fromfile(arguments.config).photographs.ann_file).images)
    some = np.random.default_rng(0).permutation(count)[:EXAMPLES].tolist()
    progress = partial(tqdm, unit="image", mininterval=10)
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        drawn = progress(pool.map(partial(examples, settings), some), total=len(some))
        ground = Ground(*map(np.concatenate, zip(*drawn, strict=True)))
        done = pool.map(partial(records, settings, ground), range(count), chunksize=8)
        labels, outlines = zip(*progress(done, total=count), strict=True)
    write_results(arguments.output / "outlines.json", outlines)
    write_results(arguments.output / "model_labels.json", labels)


if __name__ == "__main__":
    main()
