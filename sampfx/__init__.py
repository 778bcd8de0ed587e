"""Class-agnostic object proposals with superpixel-precise outlines."""

from importlib import import_module
from typing import Any

from sampfx.upstream import startup

__version__ = "0.3.0"

# Each public name and its module, imported on first use: torch and mmdet take seconds.
_EXPORTS = {
    "InputError": "sampfx.errors",
    "Proposals": "sampfx.inference.proposals",
    "Proposer": "sampfx.apis.proposer",
    "refine": "sampfx.apis.refinement",
}
__all__ = list(_EXPORTS)

# The .pth file has done this already, except after `pip install --target` or on PYTHONPATH.
startup.install()


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'sampfx' has no attribute {name!r}")
    from sampfx.caller_state import importing_libraries

    with importing_libraries():
        return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_EXPORTS]
