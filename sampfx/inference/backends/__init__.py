"""What runs a model for a `Proposer`. mmdet's backend is in `sampfx.models.serving`."""

from typing import Any, Protocol

from sampfx.inference.prompts.answers import Encoding
from sampfx.inference.views.view import Viewer
from sampfx.structures.frame import Size


class Backend(Viewer, Protocol):
    """A trained model with its resizing.

    Attributes:
        is_plain: An encoding's `start` gives all that the backend's own would.
        test_cfg: The model's own settings. A change holds from the next call on.
        tiling: The model's fields of `Tiles`. Without `size` it has no tiles.
        class_names: Of its labels, if it knows them.
    """

    on_cpu: bool
    is_plain: bool
    test_cfg: Any
    tiling: dict[str, Any]
    class_names: tuple[str, ...]

    @property
    def device(self) -> Any: ...

    @property
    def max_scale(self) -> float | None:
        """As `Zoom` takes it."""

    @property
    def has_decoder(self) -> bool:
        """Whether SAM's decoder answers its prompts. If it takes none, that is an error."""

    def input_size(self, prepared: Any) -> Size:
        """The height and width of an input, without padding."""

    def encode(self, prepared: Any, size: Size) -> Encoding:
        """Encode an input for prompts, which lie on a grid of this size."""

    def cores(self) -> int:
        """How many calls of `start` a CPU can run side by side."""

    def take_share(self, shares: int) -> None:
        """Limit the calling thread, and no other, to one of so many shares of the cores."""

    def fingerprint(self, *settings: Any) -> str:
        """A digest of the model and of further settings."""
