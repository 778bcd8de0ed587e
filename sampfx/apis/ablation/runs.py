"""Train and test through mmdet's runner, and keep whatever has finished."""

import copy
import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.runner import find_latest_checkpoint

import sampfx.plugin  # noqa: F401
from sampfx.apis.ablation.plan import Row, Training, proposal_metric
from sampfx.engine.runner import SampfxRunner
from sampfx.errors import InputError
from sampfx.evaluation.figures import Figures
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


def measure(row: Row) -> Figures:
    """The row's figures for each test image, after whatever training and test they still need."""
    file = row.folder / "figures.json"
    if not file.is_file():
        if row.training is not None:
            train(row.training)
        config = copy.deepcopy(row.config)
        proposal_metric(config.test_evaluator)["output_dir"] = str(row.results)
        runner = _runner(config, row.folder, resume=False, load_from=str(row.checkpoint))
        runner.test()
        metrics = runner.test_loop.evaluator.metrics
        figures = next(item for item in metrics if isinstance(item, ProposalMetric)).figures
        with atomic_file(file) as stream:
            content = {"version": FIGURES_VERSION, **vars(figures)}
            stream.write(json.dumps(content, default=np.ndarray.tolist).encode())
    try:
        kept = json.loads(file.read_bytes())
        check_version(file, kept["version"], FIGURES_VERSION)
        arrays = np.array(kept["sums"]), np.array(kept["counts"])
        return Figures(kept["names"], kept["image_ids"], *arrays)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged: delete it to test this row again") from None


def _runner(config: Config, folder: Path, **fields: Any) -> SampfxRunner:
    config = copy.deepcopy(config)
    # mmengine shares loggers and message hubs among runners of one name.
    config.merge_from_dict({"work_dir": str(folder), "experiment_name": uuid.uuid4().hex[:8]})
    config.merge_from_dict(fields)
    if config.get("load_from") and READS_TRAINING_CHECKPOINTS:
        read_weights(config.load_from)  # names a bad file in one line, which mmengine does not
    try:
        return SampfxRunner.from_cfg(config)
    except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
        raise InputError(f"{config.filename}: {error}") from error
