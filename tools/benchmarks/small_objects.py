"""AR on objects below 22.5 x 22.5 pixels, with and without the level S4 and tiling.

The default model's coarse part is fine-tuned for the same few steps with and without S4.
Usage: python tools/benchmarks/small_objects.py ANNOTATIONS WORK_DIR [--images N] [--steps N]
"""

import argparse
import re
from pathlib import Path

import numpy as np
from mmengine import Config
from mmengine.runner import Runner
from tiling import measure, read_cases

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.evaluation.scoring import Scorer
from sampfx.io.weights import read_weights, save_weights

AREA, TILE = 22.5**2, 400


def train(folder, with_s4, steps):
    """Return the config and the checkpoint."""
    default, weights = find_model(DEFAULT_MODEL)
    config = Config.fromfile(default.with_name("sampfx-tiny_coarse_coco-subset.py"))
    state = read_weights(weights)["state_dict"]
    if with_s4:
        config.model.levels = [4, *config.model.levels]
        state = {
            re.sub(r"(?<=neck\.outputs\.)\d", lambda level: str(int(level[0]) + 1), key): tensor
            for key, tensor in state.items()
        }
    save_weights(folder / "start.safetensors", state)
    config.work_dir, config.log_level = str(folder), "ERROR"
    config.load_from = str(folder / "start.safetensors")
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    config.train_dataloader.batch_size, config.train_cfg.max_iters = 1, steps
    config.optim_wrapper.optimizer.lr = 3e-4
    config.optim_wrapper.paramwise_cfg = {"custom_keys": {"neck.outputs.0": {"lr_mult": 20}}}
    config.param_scheduler = [
        {"type": "LinearLR", "by_epoch": False, "start_factor": 1, "end_factor": 0.02}
    ]
    config.dump(folder / "config.py")
    if not (folder / f"iter_{steps}.pth").exists():
        Runner.from_cfg(config).train()
    return folder / "config.py", folder / f"iter_{steps}.pth"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("annotations")
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--images", type=int, default=5, help="those with most such objects")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()

    def richest(images):
        counts = [(image.areas <= AREA).sum() for image in images]
        return np.argsort(np.negative(counts), kind="stable")[: args.images]

    cases = read_cases(args.annotations, richest)
    print(sum((image.areas <= AREA).sum() for image, _ in cases), "objects")
    scorer = Scorer((100, 1000), {"xs": (0, AREA)})
    for with_s4 in (False, True):
        model = train(args.work_dir / ("s4" if with_s4 else "s8"), with_s4, args.steps)
        for tile in (0, TILE):
            figures, seconds = measure(sampfx.Proposer(*model, tile=tile), cases, scorer)
            recalls = [f"{name} {figures[name]:.3f}" for name in figures if name.startswith("AR")]
            print(f"S4 {with_s4}, tile {tile}:", *recalls, f"{seconds / len(cases):.1f} s an image")


if __name__ == "__main__":
    main()
