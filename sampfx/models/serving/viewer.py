"""An mmdet detector with its test pipeline, as the zoom needs it."""

import os
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate

from sampfx.inference.candidates import Candidates
from sampfx.inference.streams import BATCH_SIZE, attempt
from sampfx.inference.views.view import Job
from sampfx.io.images import PathLike
from sampfx.models.device.precision import predicting
from sampfx.models.serving.instances import as_proposals
from sampfx.structures.frame import Size

_SETTING_SCOPE = threading.Lock()  # mmengine has one default scope for all threads
_TESTING = threading.RLock()  # nothing says that other detectors may run on several threads


class PipelineViewer:
    """A `Viewer`.

    Args:
        pipeline: The detector's test pipeline. By default images are only packed.
        is_plain: The detector has the `start` of an `AttentionMask`, which then serves in the place
            of its `test_step`.
        batch_size: By default a plain detector takes several views at once on a GPU.

    Attributes:
        has_masks: False once the detector has given boxes alone.
    """

    def __init__(
        self,
        model: Any,
        pipeline: Sequence[dict] = ({"type": "mmdet.PackDetInputs"},),
        is_plain: bool = False,
        batch_size: int | None = None,
        scope: str = "mmdet",
    ) -> None:
        self.model, self.steps, self.is_plain = model, steps_for_arrays(pipeline), is_plain
        self.has_masks, self._batch_size, self._scope = True, batch_size, scope
        self._pipelines: dict[float | None, Compose] = {}

    @property
    def device(self) -> torch.device:
        return self.model.data_preprocessor.device

    @property
    def batch_size(self) -> int:
        return self._batch_size or (
            BATCH_SIZE if self.is_plain and self.device.type != "cpu" else 1
        )

    @property
    def max_scale(self) -> float | None:
        """As `Zoom` takes it. Any other detector's `test_step` does its own zooming, if any."""
        return self.model.test_cfg.get("zoom") if self.is_plain else None

    def pipeline(self, scale: float | None = None) -> Compose:
        if scale not in self._pipelines:
            steps = self.steps if scale is None else scaled_steps(self.steps, scale)
            with _SETTING_SCOPE, DefaultScope.overwrite_default_scope(self._scope):
                self._pipelines[scale] = Compose(steps)
        return self._pipelines[scale]

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> dict[str, Any]:
        packed = self.pipeline(scale)({"img": cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)})
        if path is not None:  # by which stored superpixels are found; the pipeline would clear it
            packed["data_samples"].set_metainfo({"img_path": os.fspath(path)})
        return packed

    def input_size(self, prepared: dict[str, Any]) -> Size:
        height, width = prepared["inputs"].shape[1:]
        return height, width

    def start(self, batch: Sequence[dict[str, Any]], share: float = 1.0) -> list[Job]:
        with predicting(self.device):
            if self.is_plain:
                data = self.model.data_preprocessor(pseudo_collate(batch), False)
                budget = self.model.budget().times(share)
                return self.model.start(data["inputs"], data["data_samples"], budget)
            sizes = [*map(self.input_size, batch)]
            # The padding of a batch would change the results of other detectors.
            if self._batch_size and len(set(sizes)) == 1:
                return [partial(self._candidates, item, sizes[0]) for item in self._test(batch)]
            return [attempt(self._alone, item) for item in batch]

    def _alone(self, prepared: dict[str, Any]) -> Candidates:
        return self._candidates(self._test([prepared])[0], self.input_size(prepared))

    def _test(self, batch: Sequence[dict[str, Any]]) -> list[DetDataSample]:
        with _TESTING:
            return self.model.test_step(pseudo_collate(batch))

    def _candidates(self, sample: DetDataSample, size: Size) -> Candidates:
        self.has_masks = "masks" in sample.pred_instances
        return Candidates(as_proposals(sample.pred_instances, *sample.ori_shape[:2]), size)


def steps_for_arrays(pipeline: Sequence[dict]) -> list[dict]:
    """A test pipeline's steps, for an image that is decoded already and has no annotations."""
    to_float32 = any(step.get("to_float32", False) for step in pipeline)
    loaders = ("LoadImageFromFile", "LoadImageFromNDArray", "LoadAnnotations", "LoadObjects")
    rest = [step for step in pipeline if step_name(step) not in loaders]
    return [{"type": "mmdet.LoadImageFromNDArray", "to_float32": to_float32}, *rest]


def scaled_steps(steps: Sequence[dict], scale: float) -> list[dict]:
    """Such steps, enlarging an image by a factor rather than to the model's size."""
    resize = {"type": "Resize", "scale_factor": float(scale), "keep_ratio": True}
    return [steps[0], resize, *(s for s in steps[1:] if "Resize" not in step_name(s))]


def step_name(step: dict) -> str:
    return getattr(step["type"], "__name__", step["type"]).rpartition(".")[2]
