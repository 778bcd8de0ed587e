"""Each route into one small Mask R-CNN, with three seeds, by the configs in configs/mixing/routes.

Usage: python tools/benchmarks/mixing.py DATA OUT

DATA holds train.json, test.json and images/. OUT keeps each finished step, whatever the options.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import sam_grid
import torch
from mmengine import Config, DictAction
from tqdm import tqdm

import sampfx.plugin  # noqa: F401
from sampfx import cli
from sampfx.engine.runner import SampfxRunner
from sampfx.io.annotations import read_annotations
from sampfx.io.images import read_image
from sampfx.io.results.writing import to_records, write_results
from sampfx.resources import mim_folder

# The routes train on from the first detector. The refiner is only put on the baseline.
FIRST, BASELINE, UNTRAINED, CONTROL = "mask-rcnn", "longer", "refiner", "sam-grid"
ROUTES = [BASELINE, "replaced-rpn", "mixed-rpn", "exported", CONTROL, UNTRAINED, "joint-refinement"]
TOP = 200
SAM_NMS = 0.7  # of SAM's own automatic mask generator


def run(*words: object) -> None:
    if status := cli.main([*map(str, words)]):
        raise SystemExit(status)


def export(results: Path, data: Path, part: str, file: Path) -> None:
    listed = "--annotations", data / f"{part}.json", "--images", data / "images"
    run("export", results, *listed, "--format", "mmdet", "-o", file)


def export_proposals(data: Path, out: Path, part: str) -> None:
    if not (file := out / f"{part}.pkl").exists():
        folder, listed = out / f"{part}-proposals", ["--annotations", data / f"{part}.json"]
        options = "--top", TOP, "--tile", 0, "--no-refine", "--no-pictures"
        run("propose", data / "images", *listed, *options, "-o", folder)
        export(folder, data, part, file)


def export_sams_proposals(data: Path, out: Path, part: str, grid: int) -> None:
    if (file := out / f"sam-{part}.pkl").exists():
        return
    sam, found = sam_grid.Sam(torch.device("cuda" if torch.cuda.is_available() else "cpu")), []
    for image in tqdm(read_annotations(data / f"{part}.json").images):
        rgb = read_image(data / "images" / image.file_name)
        scores, masks = sam_grid.propose(sam, rgb, grid, SAM_NMS)
        best = np.flatnonzero(masks.areas)[:TOP]
        found.append(to_records(image.id, image.file_name, scores[best], masks[best]))
    write_results(out / f"sam-{part}.json", found)
    export(out / f"sam-{part}.json", data, part, file)


def measure(route: str, seed: int, out: Path, options: dict) -> list[float]:
    """Box AP and mask AP."""
    folder = out / f"{route}-{seed}"
    if not (file := folder / "metrics.json").exists():
        config = Config.fromfile(mim_folder() / f"configs/mixing/routes/{route}.py")
        config.update(work_dir=str(folder), experiment_name=folder.name, log_level="WARNING")
        config.merge_from_dict({**options, "randomness.seed": seed})
        if route != FIRST:
            start = (BASELINE, seed) if route == UNTRAINED else (FIRST, 0)
            measure(*start, out, options)
            config.load_from = (out / "{}-{}/last_checkpoint".format(*start)).read_text()
        runner = SampfxRunner.from_cfg(config)
        if route != UNTRAINED:
            runner.train()
        file.write_text(json.dumps(runner.test()))
    metrics = json.loads(file.read_bytes())
    # CocoMetric reports nothing of a detector that finds nothing.
    return [metrics.get(f"coco/{kind}_mAP", 0.0) for kind in ("bbox", "segm")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path)
    add("out", type=Path)
    add("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--sam-grid", type=int, default=sam_grid.GRID, help="SAM's points along each side")
    add("--only-proposals", action="store_true", help="write the routes' .pkl files, and stop")
    add("--cfg-options", nargs="+", action=DictAction, default={}, help="for every config")
    args = parser.parse_args()
    data, out = args.data.resolve(), args.out.resolve()
    os.environ.update(SAMPFX_DATA_ROOT=str(data), SAMPFX_PROPOSALS=str(out))
    for part in ("train", "test"):
        if {"mixed-rpn", "exported"} & {*args.routes}:
            export_proposals(data, out, part)
        if CONTROL in args.routes:
            export_sams_proposals(data, out, part, args.sam_grid)
    if args.only_proposals:
        raise SystemExit
    first = measure(FIRST, 0, out, args.cfg_options)
    print("The first detector: box AP {:.3f}, mask AP {:.3f}".format(*first))
    found = {
        name: np.array([measure(name, seed, out, args.cfg_options) for seed in args.seeds])
        for name in args.routes
    }
    print("| Route | Box AP | Mask AP | Its least and greatest gain |\n|---|---|---|---|")
    for name, values in found.items():
        gains = (values - found.get(BASELINE, np.nan))[:, 1]
        cells = *values.mean(0), gains.min(), gains.max()
        print("| {} | {:.3f} | {:.3f} | {:+.3f}, {:+.3f} |".format(name, *cells))
