"""Stop a training whose objects the pyramid cannot see."""

import logging
import random
from dataclasses import replace
from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmdet.structures.bbox import get_box_tensor
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper

from sampfx.caller_state import keeping_random_state
from sampfx.errors import InputError
from sampfx.evaluation.level_fit import (
    ADAPTIVE,
    FIXED,
    ObjectSizes,
    advise,
    box_sizes,
    count_on_levels,
)


@HOOKS.register_module()
class LevelCheckHook(Hook):
    """Checks before a training that the objects' sizes fit the model's pyramid levels.

    It measures the objects as they leave the training pipeline. It does nothing for a model without
    `levels`.

    Args:
        stop_below: Stop with an error if a smaller share of the objects fits a level. 0 never
            stops.
        warn_below: Log a warning with better settings if a smaller share fits.
        images: How many images are measured. They are spread evenly over the data set.
    """

    def __init__(self, stop_below: float = 0.25, warn_below: float = 0.7, images: int = 48) -> None:
        self.stop_below, self.warn_below, self.images = stop_below, warn_below, images

    def before_train(self, runner: Any) -> None:
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        if not (hasattr(model, "levels") and hasattr(model, "window_head")):
            return
        fit = getattr(model.window_head.assigner, "fit", None)
        heads = ADAPTIVE if fit is None else replace(FIXED, cells=tuple(fit))
        dataset = runner.train_dataloader.dataset
        indices = np.unique(np.linspace(0, len(dataset) - 1, self.images).astype(int)).tolist()
        sizes = _input_sizes(dataset, indices)
        counts = count_on_levels(sizes, model.levels, heads)
        if not len(sizes) or counts.share_seen >= max(self.stop_below, self.warn_below):
            return
        objects = ObjectSizes.of([_annotated(dataset.get_data_info(index)) for index in indices])
        message = (
            f"the levels {model.levels} see {counts.share_seen:.0%} of {len(sizes)} training "
            f"objects ({counts.too_small} are too small, {counts.too_large} too large). "
            f"Try {advise(objects, heads)}; `sampfx inspect` shows more"
        )
        if counts.share_seen < self.stop_below:
            raise InputError(f"{message}. default_hooks.level_check.stop_below=0 trains anyway")
        runner.logger.log(logging.WARNING, message)


def _input_sizes(dataset: Any, indices: list[int]) -> np.ndarray:
    # The same draws on every rank, and none taken from the training's own random numbers.
    with keeping_random_state():
        random.seed(0)
        np.random.seed(0)
        boxes = [dataset[index]["data_samples"].gt_instances.bboxes for index in indices]
    return np.concatenate([box_sizes(get_box_tensor(item).numpy()) for item in boxes])


def _annotated(info: dict) -> tuple[np.ndarray, int, int]:
    boxes = [item["bbox"] for item in info["instances"] if not item.get("ignore_flag")]
    return np.reshape(boxes, (-1, 4)), info["height"], info["width"]
