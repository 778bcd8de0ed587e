"""A file of `sampfx deploy` on ONNX Runtime's CPU. Nothing here imports torch or MMDetection."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import sampfx
from sampfx.errors import InputError
from sampfx.inference.backends.manifest import METADATA_KEY, Manifest, Resize
from sampfx.inference.outputs import Outputs
from sampfx.inference.settings import Budget
from sampfx.inference.views.view import Job
from sampfx.io.digests import digest
from sampfx.io.images import PathLike
from sampfx.io.onnx_files import open_session, run_session
from sampfx.io.stored_types import check_stored
from sampfx.ops.threads import limit_threads, thread_count
from sampfx.structures.frame import Frame, Size


@dataclass(frozen=True)
class _Input:
    pixels: np.ndarray
    frame: Frame


class OnnxBackend:
    """A `Backend`. `changes` are fields of the model's `test_cfg`."""

    device, on_cpu, batch_size = "cpu", True, 1

    def __init__(self, file: Path, device: str | None, changes: Mapping[str, Any]) -> None:
        if device not in (None, "cpu"):
            raise InputError(f"{file} runs on the CPU, not on the device {device!r}")
        self.file, self._content, self._lock = file, file.read_bytes(), threading.Lock()
        session = open_session(self._content, file, thread_count())
        metadata = session.get_modelmeta().custom_metadata_map
        self.manifest = manifest = Manifest.from_json(metadata.get(METADATA_KEY), file)
        try:
            check_stored(manifest.test_cfg, "test_cfg")
            check_stored(manifest.tiling, "tiling")
        except InputError as error:
            raise InputError(f"{file}: its metadata cannot be used: {error}") from None
        self._is_fused = manifest.precision == "int8"
        self._shared = {thread_count(): session} if self._is_fused else {}
        self._own = threading.local()
        self.test_cfg, self.tiling = {**manifest.test_cfg, **changes}, manifest.tiling
        self.class_names = tuple(manifest.class_names)

    @property
    def max_scale(self) -> float | None:
        return self.test_cfg["zoom"]

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> _Input:
        resize = self.manifest.resize if scale is None else Resize(scale_factor=(scale, scale))
        photo = rgb.shape[0], rgb.shape[1]
        size = resize.size(*photo)
        factors = size[1] / photo[1], size[0] / photo[0]
        frame = Frame.of({"img_shape": size, "ori_shape": photo, "scale_factor": factors})
        return _Input(cv2.resize(rgb, size[::-1]), frame)

    def input_size(self, prepared: _Input) -> Size:
        return prepared.frame.input

    def start(self, batch: Sequence[_Input], share: float = 1.0) -> list[Job]:
        budget = Budget.of(self.test_cfg, self.manifest.second_pass).times(share)
        runs = [(self._run(item.pixels, budget), item.frame) for item in batch]
        return [partial(outputs.candidates, frame, self.test_cfg) for outputs, frame in runs]

    def cores(self) -> int:
        return thread_count()

    def take_share(self, shares: int) -> None:
        limit_threads(thread_count() // shares)
        if thread_count() > 1:  # runs on one session would share its threads
            self._own.session = self._open()

    def fingerprint(self, *settings: Any) -> str:
        return digest(sampfx.__version__, *settings, self.test_cfg, self._content)

    def _open(self) -> Any:
        return open_session(self._content, self.file, thread_count(), fuse=not self._is_fused)

    def _session(self) -> Any:
        if hasattr(self._own, "session"):
            return self._own.session
        with self._lock:
            if thread_count() not in self._shared:
                self._shared[thread_count()] = self._open()
            return self._shared[thread_count()]

    def _run(self, pixels: np.ndarray, budget: Budget) -> Outputs:
        # The graph draws at least one outline, which the host then leaves aside.
        asked = budget._replace(outlines=max(budget.outlines, 1))._asdict()
        counts = np.array([*(self.manifest.budget | asked).values()], np.int64)
        arrays = run_session(self._session(), image=pixels, budget=counts)
        if not budget.outlines:
            arrays.pop("outlined", None)
        return Outputs.of_batch(arrays, self.manifest.fine_stride)[0]
