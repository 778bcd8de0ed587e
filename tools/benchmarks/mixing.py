"""Each route into one small Mask R-CNN, with three seeds, by the configs in configs/mixing/routes.

Usage: python tools/benchmarks/mixing.py DATA OUT

DATA holds train.json, test.json and images/. OUT keeps each finished step.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from mmengine import Config

import sampfx.plugin  # noqa: F401
from sampfx import cli
from sampfx.engine.runner import SampfxRunner
from sampfx.resources import mim_folder

# The routes train on from the first detector. The refiner is only put on the baseline.
FIRST, BASELINE, UNTRAINED = "mask-rcnn", "longer", "refiner"
ROUTES = [BASELINE, "replaced-rpn", "mixed-rpn", "exported", UNTRAINED, "joint-refinement"]


def export_proposals(data: Path, out: Path) -> None:
    for part in ("train", "test"):
        if (file := out / f"{part}.pkl").exists():
            continue
        run, images = str(out / f"{part}-proposals"), str(data / "images")
        listed = ["--annotations", str(data / f"{part}.json")]
        options = ["--top", "200", "--tile", "0", "--no-refine", "--no-pictures"]
        cli.main(["propose", images, *listed, *options, "-o", run])
        cli.main(["export", run, *listed, "--images", images, "--format", "mmdet", "-o", str(file)])


def measure(route: str, seed: int, out: Path) -> list[float]:
    """Box AP and mask AP."""
    folder = out / f"{route}-{seed}"
    if not (file := folder / "metrics.json").exists():
        config = Config.fromfile(mim_folder() / f"configs/mixing/routes/{route}.py")
        config.update(work_dir=str(folder), experiment_name=folder.name, log_level="WARNING")
        config.randomness.seed = seed
        if route != FIRST:
            start = (BASELINE, seed) if route == UNTRAINED else (FIRST, 0)
            measure(*start, out)
            config.load_from = (out / "{}-{}/last_checkpoint".format(*start)).read_text()
        runner = SampfxRunner.from_cfg(config)
        if route != UNTRAINED:
            runner.train()
        file.write_text(json.dumps(runner.test()))
    metrics = json.loads(file.read_bytes())
    return [metrics["coco/bbox_mAP"], metrics["coco/segm_mAP"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    data, out = args.data.resolve(), args.out.resolve()
    os.environ.update(SAMPFX_DATA_ROOT=str(data), SAMPFX_PROPOSALS=str(out))
    if {"mixed-rpn", "exported"} & {*args.routes}:
        export_proposals(data, out)
    print("The first detector: box AP {:.3f}, mask AP {:.3f}".format(*measure(FIRST, 0, out)))
    found = {name: np.array([measure(name, n, out) for n in args.seeds]) for name in args.routes}
    print("| Route | Box AP | Mask AP | Its least and greatest gain |\n|---|---|---|---|")
    for name, values in found.items():
        gains = (values - found.get(BASELINE, np.nan))[:, 1]
        cells = *values.mean(0), gains.min(), gains.max()
        print("| {} | {:.3f} | {:.3f} | {:+.3f}, {:+.3f} |".format(name, *cells))
