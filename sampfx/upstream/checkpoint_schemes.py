"""Teach mmengine's `CheckpointLoader` safetensors, the model hub and the shipped weights.

`test.py`, `init_detector`, `DetInferencer`, `load_from` and `init_cfg` all open files through it.
Every name that it could open before stays with its own loaders, and what they read of sampfx's
models is migrated. Applied on import.
"""

import os
from typing import Any

from mmengine.runner import CheckpointLoader

from sampfx.io.weights import SCHEMES, read_weights
from sampfx.io.weights.damage import check_intact
from sampfx.io.weights.migration import migrate

_LOCAL_SAFETENSORS = r"(?!.*://).*\.safetensors$"  # mmengine matches a prefix as a pattern
_load_checkpoint = CheckpointLoader.load_checkpoint


# mmengine logs the loader's name from its eleventh letter on.
@CheckpointLoader.register_scheme(prefixes=[*SCHEMES, _LOCAL_SAFETENSORS], force=True)
def load_from_sampfx(filename: str, map_location: Any = None) -> dict[str, Any]:
    return read_weights(filename, map_location)


def _load_migrated(filename: str, *args: Any, **kwargs: Any) -> Any:
    if os.path.isfile(path := os.path.expanduser(filename)):
        check_intact(path)
    return migrate(_load_checkpoint(filename, *args, **kwargs))


CheckpointLoader.load_checkpoint = staticmethod(_load_migrated)
