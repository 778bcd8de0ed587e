"""An mmdet model with its config's test pipeline, so that it predicts what `test.py` scores."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.utils import get_test_pipeline_cfg
from mmengine import DefaultScope
from mmengine.dataset import Compose, pseudo_collate

import sampfx.plugin  # noqa: F401
from sampfx.apis.backends import Job
from sampfx.errors import InputError
from sampfx.inference.detections import Detections
from sampfx.inference.streams import attempt
from sampfx.io.configs import read_config, restored_config
from sampfx.io.images import PathLike
from sampfx.io.weights import read_weights
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.fingerprint import model_fingerprint
from sampfx.models.instances import as_detections
from sampfx.models.precision import predicting
from sampfx.models.wrappers.base import detector_config
from sampfx.models.wrappers.tiled import scaled_steps, steps_for_arrays
from sampfx.models.wrappers.trained_model import build_trained
from sampfx.ops.threads import limit_threads, thread_count
from sampfx.structures.frame import Size
from sampfx.upstream.onednn_cache import limit_kernel_cache

# The methods of an `AttentionMask` that lead from a batch to its `start`.
AROUND_START = "test_step", "forward", "predict"

_SETTING_THREADS = threading.Lock()
_SETTING_SCOPE = threading.Lock()  # mmengine has one default scope for all threads


class MmdetBackend:
    """A `Backend`. A `TiledDetector` is taken apart into its `model` and its `tiling`.

    Args:
        file: A config, or the checkpoint itself if that holds its config.
        changes: Fields of the model's `test_cfg`.
    """

    def __init__(
        self,
        file: Path,
        checkpoint: PathLike,
        device: str | None,
        changes: Mapping[str, Any],
        tiles_large: bool = False,
    ) -> None:
        self.file, self.device = file, usable_device(device)
        self.on_cpu = self.device.type == "cpu"
        limit_kernel_cache()
        is_whole = file == Path(checkpoint)
        config = None if is_whole else read_config(file, "model", "test_dataloader")
        weights = read_weights(checkpoint)
        self.meta = weights["meta"]
        self.config = config or restored_config(self.meta, file)
        self.class_names = tuple(self.meta.get("dataset_meta", {}).get("classes") or ())
        self.tiles_large = tiles_large or (is_whole and bool(self.meta.get("tiles_large")))

        self.tiling = {"pipeline": get_test_pipeline_cfg(self.config)}
        if (model := self.config.model).get("type") == "TiledDetector":
            self.tiling |= model.pop("tiling")
            del model["type"]
            self.config.model = detector_config(model.pop("detector"), model)
        self.steps = steps_for_arrays(self.tiling.pop("pipeline"))
        self._pipelines = {None: self._compose(self.steps)}
        if changes:
            self.config.model.test_cfg = {**(self.config.model.get("test_cfg") or {}), **changes}
        self.model = build_trained(self.config, weights["state_dict"], checkpoint).to(self.device)
        self.test_cfg = getattr(self.model, "test_cfg", None) or {}

    @property
    def is_plain(self) -> bool:
        """Whether the model's `start` gives all that its `test_step` would."""
        return isinstance(self.model, AttentionMask) and not overridden(self.model, *AROUND_START)

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: Any = None
    ) -> dict[str, Any]:
        if scale not in self._pipelines:
            self._pipelines[scale] = self._compose(scaled_steps(self.steps, scale))
        packed = self._pipelines[scale]({"img": cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)})
        if path is not None:  # by which stored superpixels are found; the pipeline would clear it
            packed["data_samples"].set_metainfo({"img_path": os.fspath(path)})
        return packed

    def input_size(self, prepared: dict[str, Any]) -> Size:
        height, width = prepared["inputs"].shape[1:]
        return height, width

    def start(self, batch: Sequence[dict[str, Any]]) -> list[Job]:
        with predicting(self.device):
            if self.is_plain:
                data = self.model.data_preprocessor(pseudo_collate(batch), False)
                jobs = self.model.start(data["inputs"], data["data_samples"])
            else:  # one at a time, since the padding of a batch would change their results
                jobs = [attempt(self._test, item) for item in batch]
        return [partial(self._finish, job) for job in jobs]

    def cores(self) -> int:
        # Nothing says that other detectors may run on several threads.
        return torch.get_num_threads() if self.is_plain else 1

    def take_share(self, shares: int) -> None:
        limit_threads(thread_count() // shares)
        with _SETTING_THREADS, ThreadPoolExecutor(1) as other:
            usual = torch.get_num_threads()
            torch.set_num_threads(max(usual // shares, 1))
            # That has also set the number with which any new thread starts.
            other.submit(torch.set_num_threads, usual).result()

    def fingerprint(self, *settings: Any) -> str:
        own = self.device.type, self.config.model, self.test_cfg, self.steps
        return model_fingerprint(self.model, *settings, *own)

    def _test(self, prepared: dict[str, Any]) -> DetDataSample:
        return self.model.test_step(pseudo_collate([prepared]))[0]

    def _finish(self, job: Callable[[], DetDataSample]) -> Detections:
        with predicting(self.device):
            sample = job()
        if "masks" not in sample.get("pred_instances", ()):
            raise InputError(f"{self.file}: this model predicts no object masks")
        return as_detections(sample.pred_instances, *sample.ori_shape[:2])

    def _compose(self, steps: list[dict]) -> Compose:
        scope = self.config.get("default_scope", "mmdet")
        with _SETTING_SCOPE, DefaultScope.overwrite_default_scope(scope):
            try:
                return Compose(steps)
            except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
                raise InputError(f"{self.file}: {error}") from error


def overridden(model: AttentionMask, *methods: str) -> list[str]:
    """Those of the methods that a subclass has replaced."""
    return [m for m in methods if getattr(type(model), m) is not getattr(AttentionMask, m)]


def usable_device(name: str | None) -> torch.device:
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None
