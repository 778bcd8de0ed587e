"""What an ONNX file's metadata says, so that a host can run its graph. See docs/deploy.md."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from sampfx.errors import InputError
from sampfx.inference.settings import TEST_DEFAULTS, Budget
from sampfx.io.images import PathLike
from sampfx.io.versions import check_version
from sampfx.structures.frame import Size

METADATA_KEY = "sampfx"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Resize:
    """As mmdet's `Resize`: into a `scale`, or by a `scale_factor`. Both are (width, height)."""

    scale: tuple[float, float] | None = None
    scale_factor: tuple[float, float] = (1.0, 1.0)
    keep_ratio: bool = True

    def size(self, height: int, width: int) -> Size:
        """The input's height and width for a photograph's."""
        x, y = self.scale or _rounded(width * self.scale_factor[0], height * self.scale_factor[1])
        if self.keep_ratio:
            factor = min(max(x, y) / max(height, width), min(x, y) / min(height, width))
            x, y = width * factor, height * factor
        return _rounded(y, x)


@dataclass(frozen=True)
class Manifest:
    """All but `test_cfg`, `second_pass` and `fine_stride` are described by `Backend`.

    Attributes:
        second_pass: The window head's number, from which `Budget.of` starts.
        normalisation: What the graph itself does to its input.
        precision: "int8" if the encoder's products are, or else "float32".
    """

    resize: Resize
    normalisation: dict[str, Any]
    test_cfg: dict[str, Any]
    second_pass: int
    fine_stride: int
    tiling: dict[str, Any]
    tiles_large: bool
    class_names: list[str]
    precision: str

    def to_json(self) -> str:
        """With the full `budget`, for hosts that do not work it out."""
        budget = Budget.of(self.test_cfg, self.second_pass)._asdict()
        return json.dumps({"version": FORMAT_VERSION, **asdict(self), "budget": budget})

    @classmethod
    def from_json(cls, text: str | None, path: PathLike) -> "Manifest":
        try:
            fields = json.loads(text or "")
            check_version(path, fields["version"], FORMAT_VERSION)
            fields["resize"] = Resize(**fields["resize"])
            fields["test_cfg"] = TEST_DEFAULTS | fields["test_cfg"]
            return cls(**{name: fields[name] for name in cls.__dataclass_fields__})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} was not written by `sampfx deploy`") from None


def _rounded(first: float, second: float) -> Size:
    return max(int(first + 0.5), 1), max(int(second + 0.5), 1)
