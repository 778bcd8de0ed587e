"""What runs a model for a `Proposer`. Each is imported only when it is chosen."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from sampfx.apis.shipped_models import find_model
from sampfx.caller_state import importing_libraries
from sampfx.inference.detections import Detections
from sampfx.io.images import PathLike
from sampfx.structures.frame import Size

# The host's work on one image, which may run on any thread.
Job = Callable[[], Detections]


class Backend(Protocol):
    """A trained model with its resizing.

    Attributes:
        test_cfg: The model's own settings. A change holds from the next call on.
        tiling: The model's arguments for a `Tiler`, and a `scale`. Without `size` it has no tiles.
        tiles_large: It tiles large photographs unasked.
        class_names: Of its labels, if it knows them.
    """

    device: Any
    on_cpu: bool
    test_cfg: Any
    tiling: dict[str, Any]
    tiles_large: bool
    class_names: tuple[str, ...]

    def prepare(
        self, rgb: np.ndarray, path: PathLike | None = None, scale: float | None = None
    ) -> Any:
        """The input for an (H, W, 3) image: at the model's size, or enlarged by `scale`."""

    def input_size(self, prepared: Any) -> Size:
        """Its height and width, without padding."""

    def start(self, batch: Sequence[Any]) -> Sequence[Job]:
        """Run the network on inputs."""

    def cores(self) -> int:
        """How many calls of `start` a CPU can run side by side."""

    def take_share(self, shares: int) -> None:
        """Limit the calling thread, and no other, to one of so many shares of the cores."""

    def fingerprint(self, *settings: Any) -> str:
        """A digest of the model and of further settings."""


def open_backend(
    model: PathLike, checkpoint: PathLike | None, device: str | None, changes: Mapping[str, Any]
) -> Backend:
    """The arguments are those of `Proposer`. `changes` are fields of the model's `test_cfg`."""
    file, weights = find_model(model, checkpoint)
    if file.suffix == ".onnx":
        with importing_libraries():
            from sampfx.apis.backends.onnx_model import OnnxBackend
        return OnnxBackend(file, device, changes)
    with importing_libraries():
        from sampfx.apis.backends.mmdet_model import MmdetBackend
    return MmdetBackend(file, weights, device, changes, tiles_large=not Path(model).is_file())
