"""A file of `sampfx deploy` on ONNX Runtime's CPU. Nothing here imports torch or MMDetection."""

import base64
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import sampfx
from sampfx.errors import InputError
from sampfx.inference.backends.manifest import (
    MAP_PREFIX,
    METADATA_KEY,
    PROMPTS_KEY,
    Manifest,
    Resize,
)
from sampfx.inference.outputs import Outputs
from sampfx.inference.prompts.answers import Decode
from sampfx.inference.prompts.queries import Query
from sampfx.inference.proposals import Proposals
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

    device, on_cpu, is_plain, batch_size = "cpu", True, True, 1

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
        self._prompt_graph = metadata.get(PROMPTS_KEY)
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
        return [self.job(item, budget) for item in batch]

    def job(self, prepared: _Input, budget: Budget) -> Job:
        outputs = self.outputs(self._run(prepared.pixels, budget)[0])
        return partial(outputs.candidates, prepared.frame, self.test_cfg)

    def outputs(self, arrays: dict[str, np.ndarray]) -> Outputs:
        if not self.test_cfg["refine"]:
            arrays.pop("outlined", None)
        return Outputs.of_batch(arrays, self.manifest.fine_stride)[0]

    @property
    def has_decoder(self) -> bool:
        return any(item.name == "points" for item in self.prompt_session.get_inputs())

    @cached_property
    def prompt_session(self) -> Any:
        if self._prompt_graph is None:
            raise InputError(
                f"{self.file} takes no boxes or clicks. Deploy a model that does, such as "
                "sampfx-tiny, with this version of sampfx"
            )
        content = base64.b64decode(self._prompt_graph)
        return open_session(content, self.file, thread_count(), fuse=True)

    def encode(self, prepared: _Input, size: Size) -> "_Encoding":
        # Only the maps are wanted, but the graph runs as a whole.
        least = Budget.of(self.test_cfg, self.manifest.second_pass).times(0.01)
        prepared = replace(prepared, frame=replace(prepared.frame, photo=size))
        return _Encoding(self, prepared, self._run(prepared.pixels, least)[1])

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

    def _run(self, pixels: np.ndarray, budget: Budget) -> tuple[dict, dict]:
        """The fields of `Outputs`, and the backbone's maps."""
        # The graph draws at least one outline, which the host then leaves aside.
        asked = budget._replace(outlines=max(budget.outlines, 1))._asdict()
        counts = np.array([*(self.manifest.budget | asked).values()], np.int64)
        arrays = run_session(self._session(), image=pixels, budget=counts)
        maps = {name: arrays.pop(name) for name in [*arrays] if name.startswith(MAP_PREFIX)}
        return arrays, maps


class _Encoding:
    """An `Encoding`: the backbone's maps, which the file's second graph reads."""

    refine = None

    def __init__(self, backend: OnnxBackend, prepared: _Input, maps: dict[str, np.ndarray]) -> None:
        self.backend, self.prepared, self.maps = backend, prepared, maps
        self.frame = prepared.frame
        self.test_cfg: Mapping[str, Any] = backend.test_cfg

    @property
    def grid(self) -> Size:
        return self.maps[f"{MAP_PREFIX}2"].shape[2:]

    @property
    def decode(self) -> Decode | None:
        return self._decode if self.backend.has_decoder else None

    @cached_property
    def proposals(self) -> Proposals:
        budget = Budget(**self.backend.manifest.budget)
        return self.backend.job(self.prepared, budget)().drawn(self.frame.photo)

    def start(self) -> Job:
        return self.backend.start([self.prepared])[0]

    def in_windows(self, boxes: np.ndarray) -> Outputs:
        return self.backend.outputs(self._run(boxes=boxes.astype(np.float32)))

    def _decode(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        parts = [self._run(**inputs).values() for inputs in query.chunks()]
        logits, scores = map(np.concatenate, zip(*parts, strict=True))
        return logits, scores

    def _run(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        return run_session(self.backend.prompt_session, **self.maps, **inputs)
