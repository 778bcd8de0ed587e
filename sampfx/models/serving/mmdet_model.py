"""An mmdet model with its config's test pipeline, so that it predicts what `test.py` scores."""

import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmdet.utils import get_test_pipeline_cfg

from sampfx.errors import InputError
from sampfx.inference.candidates import Candidates
from sampfx.io.configs import read_config, restored_config
from sampfx.io.images import PathLike
from sampfx.io.weights import read_weights
from sampfx.models.detectors.attention_mask import AttentionMask
from sampfx.models.serving.fingerprint import model_fingerprint
from sampfx.models.serving.prompting import EncodedView, promptable, sam_decoder
from sampfx.models.serving.viewer import PipelineViewer
from sampfx.models.wrappers.base import detector_config
from sampfx.models.wrappers.trained_model import build_trained
from sampfx.ops.threads import limit_threads, thread_count
from sampfx.structures.frame import Size
from sampfx.upstream.onednn_cache import limit_kernel_cache

# The methods of an `AttentionMask` that lead from a batch to its `start`.
AROUND_START = "test_step", "forward", "predict"

_SETTING_THREADS = threading.Lock()


class MmdetBackend(PipelineViewer):
    """A `Backend`. A `TiledDetector` is taken apart into its `model` and its `tiling`.

    Import `sampfx.plugin` first, which registers the parts that a config names.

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
    ) -> None:
        place = usable_device(device)
        self.file, self.on_cpu = file, place.type == "cpu"
        limit_kernel_cache()
        is_whole = file == Path(checkpoint)
        config = None if is_whole else read_config(file, "model", "test_dataloader")
        weights = read_weights(checkpoint)
        self.meta = weights["meta"]
        self.config = config or restored_config(self.meta, file)
        self.class_names = tuple(self.meta.get("dataset_meta", {}).get("classes") or ())

        self.tiling = {"pipeline": get_test_pipeline_cfg(self.config)}
        if (model := self.config.model).get("type") == "TiledDetector":
            self.tiling |= model.pop("tiling")
            del model["type"]
            self.config.model = detector_config(model.pop("detector"), model)
        if changes:
            self.config.model.test_cfg = {**(self.config.model.get("test_cfg") or {}), **changes}
        model = build_trained(self.config, weights["state_dict"], checkpoint).to(place)
        self.test_cfg = getattr(model, "test_cfg", None) or {}
        pipeline, scope = self.tiling.pop("pipeline"), self.config.get("default_scope", "mmdet")
        super().__init__(model, pipeline, is_plain(model), self.tiling.get("batch_size"), scope)
        try:
            self.pipeline()
        except (KeyError, TypeError) as error:  # an unknown type, or an unknown field
            raise InputError(f"{file}: {error}") from error

    @property
    def has_decoder(self) -> bool:
        return sam_decoder(promptable(self.model), self.device) is not None

    def encode(self, prepared: dict[str, Any], size: Size) -> EncodedView:
        return EncodedView(promptable(self.model), prepared, size)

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

    def _candidates(self, sample: DetDataSample, size: Size) -> Candidates:
        if "masks" not in sample.get("pred_instances", ()):
            raise InputError(f"{self.file}: this model predicts no object masks")
        return super()._candidates(sample, size)


def is_plain(model: Any) -> bool:
    """Whether the zoom over the model's `start` gives all that its `test_step` would."""
    return isinstance(model, AttentionMask) and not overridden(model, *AROUND_START)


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
