"""Train and test through mmdet's runner, and keep whatever has finished."""

import copy
import json
import math
import uuid
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.runner import find_latest_checkpoint

import sampfx.plugin  # noqa: F401
from sampfx.apis.ablation.plan import Row, Training, metrics_of
from sampfx.engine.runner import SampfxRunner
from sampfx.errors import InputError
from sampfx.evaluation.figures import UNDEFINED, Figures
from sampfx.evaluation.seeds import Run
from sampfx.io.atomic import atomic_file
from sampfx.io.versions import check_version
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, read_weights
from sampfx.metrics.proposal_metric import ProposalMetric

FIGURES_VERSION = 1


def train(training: Training) -> None:
    """Do nothing if it has ended before; else go on from its last checkpoint, if it has one."""
    for earlier in training.after:
        train(earlier)
    if training.checkpoint.is_file():
        return
    latest = find_latest_checkpoint(str(training.folder))
    resumed = {"resume": True, "load_from": latest} if latest else {"resume": False}
    runner = _runner(training.config, training.folder, **resumed)
    runner.train()
    runner.save_checkpoint(
        str(training.folder),
        training.checkpoint.name,
        save_optimizer=False,
        save_param_scheduler=False,
    )


def measure(row: Row) -> Run:
    """The row's metrics, after whatever training and test they still need."""
    file = row.folder / "figures.json"
    if file.is_file():
        run, is_whole = _read(file)
        # Earlier versions kept one metric alone. The others are not worth a new training.
        lacks_some = not is_whole and len(metrics_of(row.config.test_evaluator)) > 1
        if not (lacks_some and row.checkpoint.is_file()):
            return run
    if row.training is not None:
        train(row.training)
    run = _test(row)
    with atomic_file(file) as stream:
        content = {"version": FIGURES_VERSION, **vars(run.figures), "others": run.others}
        stream.write(json.dumps(content, default=np.ndarray.tolist).encode())
    return _read(file)[0]


def _test(row: Row) -> Run:
    config = copy.deepcopy(row.config)
    if ours := [x for x in metrics_of(config.test_evaluator) if "ProposalMetric" in str(x["type"])]:
        ours[0]["output_dir"] = str(row.results)
    runner = _runner(config, row.folder, resume=False, load_from=str(row.checkpoint))
    values, metrics = dict(runner.test()), runner.test_loop.evaluator.metrics
    if first := next((item for item in metrics if isinstance(item, ProposalMetric)), None):
        figures = first.figures
        for name in figures.names:
            values.pop(f"{first.prefix}/{name}" if first.prefix else name, None)
    else:
        dataset = runner.test_dataloader.dataset
        ids = [dataset.get_data_info(n).get("img_id", n) for n in range(len(dataset))]
        figures = Figures.from_tallies(ids, [{}] * len(ids))
    numbers = {name: float(value) for name, value in values.items() if isinstance(value, Real)}
    return Run(figures, {k: v for k, v in numbers.items() if math.isfinite(v) and v != UNDEFINED})


def _read(file: Path) -> tuple[Run, bool]:
    """Also whether the file has the metrics of every evaluator."""
    try:
        kept = json.loads(file.read_bytes())
        check_version(file, kept["version"], FIGURES_VERSION)
        arrays = np.array(kept["sums"]), np.array(kept["counts"])
        others = {name: float(value) for name, value in dict(kept.get("others", {})).items()}
        return Run(Figures(kept["names"], kept["image_ids"], *arrays), others), "others" in kept
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged: delete it to test this row again") from None


def _runner(config: Config, folder: Path, **fields: Any) -> SampfxRunner:
    config = copy.deepcopy(config)
    # mmengine shares loggers, message hubs and visualizers among runners of one name.
    (config.get("visualizer") or {}).pop("name", None)
    config.merge_from_dict({"work_dir": str(folder), "experiment_name": uuid.uuid4().hex[:8]})
    config.merge_from_dict(fields)
    if config.get("load_from") and READS_TRAINING_CHECKPOINTS:
        read_weights(config.load_from)  # names a bad file in one line, which mmengine does not
    try:
        return SampfxRunner.from_cfg(config)
    except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
        raise InputError(f"{config.filename}: {error}") from error
