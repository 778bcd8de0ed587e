"""Check the default model on a GPU against the CPU, train in float16, and measure the speed.

It needs no files and no network: the images are generated, and the encoder's weights are random.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import sampfx.plugin  # noqa: F401

# isort: split
import numpy as np
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, init_default_scope
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner, set_random_seed

from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.models.wrappers.trained_model import read_tensors
from sampfx.ops import cuda
from sampfx.ops.threads import thread_map

RANDOM_WEIGHTS = {"type": "Normal", "layer": ["Conv2d", "Linear"], "std": 0.02}
# What was measured, its value, and whether that passes. Speed has no bound to pass.
Row = tuple[str, str, bool | None]


class Check:
    """A dry run does the same on the CPU, with tiny images and two steps of training."""

    def __init__(self, dry_run: bool, pretrained: bool, out: Path) -> None:
        self.dry_run, self.out = dry_run, out
        self.device = torch.device("cpu" if dry_run else "cuda")
        path, weights = find_model(DEFAULT_MODEL)
        self.config = config = Config.fromfile(path)
        config.model.refinement_only = False
        config.model.backbone.update(
            cache_dir=None, init_cfg=None if pretrained else RANDOM_WEIGHTS
        )
        side = 64 if dry_run else 640
        resize = config.test_pipeline[1]
        if dry_run:
            resize.scale = side, side
            config.model.test_cfg.update(windows=20, max_per_img=20, alternatives=2)
            config.model.test_cfg.closer_look.update(size=32, windows=2)
            config.model.window_head.sampler.update(positives=3)
            config.model.outline_head.update(min_side=16, samples=1)
        shapes = {
            "size": (side * 3 // 4, side),
            "object_sizes": (side / 16, side / 2),
            "objects": (8, 8),
        }
        pipeline = [*config.train_pipeline[:2], resize, config.train_pipeline[-1]]
        images = DATASETS.build(
            {"type": "ShapesDataset", "length": 8, "pipeline": pipeline, **shapes}
        )
        self.images = [images[n] for n in range(8)]
        set_random_seed(0)
        self.model = MODELS.build(config.model)
        self.model.init_weights()
        self.model.load_state_dict(read_tensors(weights))

    def batch(self, size: int) -> dict:
        return pseudo_collate(copy.deepcopy(self.images[:size]))

    def agreement(self) -> Iterator[Row]:
        """In float32, in which the two differ by little more than the order of their sums."""
        torch.backends.cudnn.allow_tf32 = False
        ours = copy.deepcopy(self.model)
        ours.mixed_precision = ours.backbone.mixed_precision = False
        theirs = copy.deepcopy(ours).to(self.device)
        pairs = zip(
            *(model.eval().test_step(self.batch(2)) for model in (ours, theirs)), strict=True
        )
        for n, samples in enumerate(pairs, 1):
            expected, found = (sample.pred_instances for sample in samples)
            iou = expected[:100].masks.compact.iou(found.masks.compact).max(1, initial=0).mean()
            error = float((expected.scores[:10] - found.scores[:10]).abs().max())
            yield f"Image {n}: mean IoU of the best masks with the CPU's", f"{iou:.4f}", iou > 0.95
            yield f"Image {n}: largest error of the ten best scores", f"{error:.1e}", error < 0.01

        # Rounding may swap two windows' ranks, after which all random draws would differ.
        drawn, sample = [], ours.window_head.sample

        def same_samples(*arguments: Any) -> Any:
            drawn[:] = drawn or [sample(*arguments)]
            np.random.seed(0)
            return drawn[0]

        for model in (ours, theirs):
            model.window_head.sample = same_samples
            losses = model.train()(**model.data_preprocessor(self.batch(2), True), mode="loss")
            model.parse_losses(losses)[0].backward()
        for name in dict.fromkeys(name.split(".")[0] for name, _ in ours.named_parameters()):
            expected, found = (
                torch.cat(
                    [weight.grad.flatten().cpu() for weight in getattr(model, name).parameters()]
                )
                for model in (ours, theirs)
            )
            error = float((found - expected).norm() / expected.norm())
            yield f"Relative error of the gradient of `{name}`", f"{error:.1e}", error < 0.05
        torch.backends.cudnn.allow_tf32 = True

    def amp(self) -> Iterator[Row]:
        """As mmdet's `train.py --amp`, whose wrapper refuses a CPU."""
        config = Config.fromfile(Path(__file__).parent.parent / "configs/quick/sampfx_shapes.py")
        config.update(work_dir=str(self.out / "amp"), log_level="WARNING")
        if self.dry_run:
            config.optim_wrapper.type = "BFloat16OptimWrapper"
            config.train_cfg.update(max_iters=2, val_interval=2)
            config.val_dataloader.dataset.length = config.default_hooks.level_check.images = 1
        else:
            config.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
        runner = Runner.from_cfg(config)
        runner.train()
        for name, least in config.expected_recall.items():
            recall = runner.message_hub.get_scalar(f"val/{name}").current()
            passes = None if self.dry_run else recall >= least
            yield f"{name} of `sampfx_shapes.py --amp`, at least {least}", f"{recall:.3f}", passes

    def speed(self) -> Iterator[Row]:
        model = self.model.to(self.device)

        def test(batch: dict) -> None:
            jobs = model.eval().start(*model.data_preprocessor(batch).values())
            thread_map(lambda job: job().pred_instances.masks.compact.to_rles(), jobs)

        for count in (20,) if self.dry_run else (100, 1000):
            model.test_cfg.max_per_img = count
            yield from self._timed(f"Testing, pixels to {count} RLE masks", test)
        optimiser = build_optim_wrapper(model, self.config.optim_wrapper)
        yield from self._timed(
            "Training all heads", lambda batch: model.train().train_step(batch, optimiser)
        )

    def _timed(self, name: str, step: Callable[[dict], Any]) -> Iterator[Row]:
        for size in (1, 8):
            seconds = []
            if not self.dry_run:
                torch.cuda.reset_peak_memory_stats()
            for _ in range(1 if self.dry_run else 12):
                batch, start = self.batch(size), time.perf_counter()
                step(batch)
                torch.ones(1, device=self.device).item()  # waits for all that was queued
                seconds.append(time.perf_counter() - start)
            memory = torch.cuda.max_memory_allocated() / 1e9
            rate = size / np.median(seconds)  # which leaves out the first calls' compiling
            yield f"{name}, batch size {size}", f"{rate:.1f} images a second, {memory:.2f} GB", None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="on the CPU, and tiny")
    parser.add_argument("--pretrained", action="store_true", help="fetch the encoder's weights")
    parser.add_argument("--out", type=Path, default=Path("out/gpu-check"), help="for report.md")
    arguments = parser.parse_args()
    if not (arguments.dry_run or torch.cuda.is_available()):
        parser.error("torch finds no GPU; --dry-run goes without one")
    init_default_scope("mmdet")
    check = Check(arguments.dry_run, arguments.pretrained, arguments.out)
    name = "The CPU" if arguments.dry_run else torch.cuda.get_device_name()
    kernel = "with" if cuda.has_kernels(check.device) else "without"
    arguments.out.mkdir(parents=True, exist_ok=True)
    verdicts = []
    with (arguments.out / "report.md").open("w") as report:

        def write(line: str) -> None:
            for stream in (sys.stdout, report):
                print(line, file=stream, flush=True)

        write(f"{name}, torch {torch.__version__}, {kernel} the pooling kernel\n")
        write("| Check | Result | Passes |\n|---|---|---|")
        for part in (check.agreement, check.amp, check.speed):
            for what, value, passes in part():
                verdicts.append("" if passes is None else "yes" if passes else "**no**")
                write(f"| {what} | {value} | {verdicts[-1]} |")
    sys.exit("**no**" in verdicts)


if __name__ == "__main__":
    main()
