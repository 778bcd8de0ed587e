"""Check the default model on a GPU against the CPU, train in float16, and measure the speed.

It needs no files and no network: the images are generated, and the encoder's weights are random.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import sampfx.plugin

# isort: split
import cv2
import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import Config, init_default_scope
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.runner import Runner, set_random_seed
from torch.profiler import ProfilerActivity

from sampfx.apis.shipped_models import DEFAULT_MODEL, find_model
from sampfx.datasets import ShapesDataset
from sampfx.models.wrappers.trained_model import read_tensors
from sampfx.ops import cuda

RANDOM_WEIGHTS = {"type": "Normal", "layer": ["Conv2d", "Linear"], "std": 0.02}
BATCH_SIZE = 16
# In float32 and in mixed precision: the least IoU, and the largest error of scores and gradients.
BOUNDS = {False: (0.95, 0.01, 0.05), True: (0.9, 0.05, 0.3)}
# What was measured, its value, and whether that passes. Speed has no bound to pass.
Row = tuple[str, str, bool | None]


class Check:
    """A dry run does the same on the CPU, with tiny images and two steps of training."""

    def __init__(self, dry_run: bool, pretrained: bool, out: Path) -> None:
        self.dry_run, self.out = dry_run, out
        self.device = torch.device("cpu" if dry_run else "cuda")
        path, self.weights = find_model(DEFAULT_MODEL)
        self.config = config = Config.fromfile(path)
        config.model.whole_head.dropout = 0  # a GPU draws other random numbers
        config.model.backbone.update(
            cache_dir=None, init_cfg=None if pretrained else RANDOM_WEIGHTS
        )
        side = 64 if dry_run else 640
        resize = config.test_dataloader.dataset.pipeline[1]
        if dry_run:
            resize.scale = side, side
            config.model.test_cfg.update(windows=20, max_per_img=20, alternatives=2)
            config.model.test_cfg.zoom = None
            config.model.window_head.sampler.update(positives=3)
            config.model.outline_head.update(min_side=16, samples=1)
            config.model.whole_head.update(min_side=8, masks=2)
        self.shapes = {
            "size": (side * 3 // 4, side),
            "object_sizes": (side / 16, side / 2),
            "objects": (8, 8),
        }
        pipeline = [*config.train_pipeline[:2], resize, config.train_pipeline[-1]]
        images = ShapesDataset(BATCH_SIZE, pipeline=pipeline, **self.shapes)
        self.images = [images[n] for n in range(BATCH_SIZE)]
        set_random_seed(0)
        self.model = MODELS.build(config.model)
        self.model.init_weights()
        self.model.load_state_dict(read_tensors(self.weights))

    def batch(self, size: int) -> dict:
        return pseudo_collate(copy.deepcopy(self.images[:size]))

    def agreement(self, mixed: bool) -> Iterator[Row]:
        """With the CPU in float32: in the precision that users run, or in float32 too."""
        least_iou, score_limit, gradient_limit = BOUNDS[mixed]
        torch.backends.cudnn.allow_tf32, precision = mixed, "Default" if mixed else "Float32"
        ours, theirs = copy.deepcopy(self.model), copy.deepcopy(self.model).to(self.device)
        for model in (ours,) if mixed else (ours, theirs):
            model.mixed_precision = model.backbone.mixed_precision = False
        pairs = zip(
            *(model.eval().test_step(self.batch(2)) for model in (ours, theirs)), strict=True
        )
        for n, samples in enumerate(pairs, 1):
            expected, found = (sample.pred_instances for sample in samples)
            best = expected[: ours.test_cfg.max_per_img // 10].masks.compact
            iou = best.iou(found.masks.compact).max(1, initial=0).mean()
            error = float((expected.scores[:10] - found.scores[:10]).abs().max())
            name = f"{precision} precision, image {n}"
            yield f"{name}: mean IoU of the best masks", f"{iou:.4f}", iou > least_iou
            yield (
                f"{name}: largest error of the ten best scores",
                f"{error:.1e}",
                error < score_limit,
            )

        # Rounding may swap two windows' ranks, after which all random draws would differ.
        drawn, sample = [], ours.window_head.sample

        def same_samples(*arguments: Any) -> Any:
            drawn[:] = drawn or [sample(*arguments)]
            np.random.seed(0)
            return drawn[0]

        for model in (ours, theirs):
            model.window_head.sample = same_samples
            np.random.seed(0)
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
            what = f"{precision} precision: relative error of the gradient of `{name}`"
            yield what, f"{error:.1e}", error < gradient_limit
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

    def testing(self) -> Iterator[Row]:
        config, files = self.out / "model.py", [self.out / f"{n}.jpg" for n in range(8)]
        config.write_text("".join(f"{k} = {v!r}\n" for k, v in self.config.to_dict().items()))
        for n, file in enumerate(files):
            cv2.imwrite(str(file), ShapesDataset(1, seed=n, **self.shapes, pipeline=[])[0]["img"])

        def propose(proposer: sampfx.Proposer, size: int) -> int:
            some = files[:size] if self.dry_run else files * size
            return len([found.to_coco() for found in proposer.map(some, batch_size=size)])

        for top in (20,) if self.dry_run else (100, 1000):
            proposer = sampfx.Proposer(config, self.weights, top=top, device=str(self.device))
            yield from self._timed(f"From file to {top} RLE masks", partial(propose, proposer))

    def training(self) -> Iterator[Row]:
        model = self.model.to(self.device).train()
        optimiser = build_optim_wrapper(model, self.config.optim_wrapper)

        def step(size: int) -> int:
            model.train_step(self.batch(size), optimiser)["loss"].item()  # waits for the GPU
            return size

        yield from self._timed("Training all heads", step)
        if not self.dry_run:
            start = time.perf_counter()
            step(BATCH_SIZE)
            seconds = time.perf_counter() - start
            with torch.profiler.profile(activities=[ProfilerActivity.CUDA]) as profile:
                step(BATCH_SIZE)
            busy = sum(item.self_device_time_total for item in profile.key_averages()) / 1e6
            yield "Share of that step in which the GPU is busy", f"{busy / seconds:.0%}", None

    def _timed(self, name: str, work: Callable[[int], int]) -> Iterator[Row]:
        """`work` takes a batch size, and returns how many images it has done."""
        for size in (1, 2 if self.dry_run else BATCH_SIZE):
            rates = []
            if not self.dry_run:
                torch.cuda.reset_peak_memory_stats()
            for _ in range(1 if self.dry_run else 5):
                start = time.perf_counter()
                rates.append(work(size) / (time.perf_counter() - start))
            # The median leaves out the first call, which compiles kernels.
            rate, memory = np.median(rates), torch.cuda.max_memory_allocated() / 1e9
            result = f"{rate:.1f} images a second, {memory:.2f} GB"
            yield f"{name}, batch size {size}", result, None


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
        parts = *map(check.agreement, (False, True)), check.amp(), check.testing(), check.training()
        for part in parts:
            for what, value, passes in part:
                verdicts.append("" if passes is None else "yes" if passes else "**no**")
                write(f"| {what} | {value} | {verdicts[-1]} |")
    sys.exit("**no**" in verdicts)


if __name__ == "__main__":
    main()
