"""What an ONNX file's metadata says, so that a host can run its graph. See docs/deploy.md."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from sampfx.errors import InputError
from sampfx.inference.settings import TEST_DEFAULTS
from sampfx.io.images import PathLike
from sampfx.io.versions import check_version
from sampfx.structures.frame import Size

METADATA_KEY = "sampfx"
# This key holds a second model in base64, which answers prompts from the backbone's maps.
PROMPTS_KEY, MAP_PREFIX = "sampfx.prompts", "map_"
FORMAT_VERSION = 2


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
    """`test_cfg`, `tiling` and `class_names` are those of a `Backend`.

    Attributes:
        second_pass: The window head's number, from which `Budget.of` starts.
        budget: The graph's second input at its fullest, by name.
        normalisation: What the graph itself does to its input.
        precision: "int8" if the encoder's products are, or else "float32".
    """

    resize: Resize
    normalisation: dict[str, Any]
    test_cfg: dict[str, Any]
    second_pass: int
    fine_stride: int
    tiling: dict[str, Any]
    class_names: list[str]
    precision: str
    budget: dict[str, int]

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | None, path: PathLike) -> "Manifest":
        try:
            fields = json.loads(text or "")
            if fields["version"] == 1:  # its graph enlarges tiles itself
                fields["test_cfg"].pop("closer_look", None)
                fields["test_cfg"]["zoom"] = 1 if fields["tiles_large"] else None
            else:
                check_version(path, fields["version"], FORMAT_VERSION)
            fields["resize"] = Resize(**fields["resize"])
            fields["test_cfg"] = TEST_DEFAULTS | fields["test_cfg"]
            return cls(**{name: fields[name] for name in cls.__dataclass_fields__})
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} was not written by `sampfx deploy`") from None


def _rounded(first: float, second: float) -> Size:
    return max(int(first + 0.5), 1), max(int(second + 0.5), 1)
