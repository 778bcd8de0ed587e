"""Teach mmengine's `CheckpointLoader` safetensors, the model hub and the shipped weights.

`test.py`, `init_detector`, `DetInferencer`, `load_from` and `init_cfg` all open files through it.
Every name that it could open before stays with its own loaders. Applied on import.
"""

from typing import Any

from mmengine.runner import CheckpointLoader

from sampfx.io.weights import SCHEMES, read_weights

_LOCAL_SAFETENSORS = r"(?!.*://).*\.safetensors$"  # mmengine matches a prefix as a pattern


# mmengine logs the loader's name from its eleventh letter on.
@CheckpointLoader.register_scheme(prefixes=[*SCHEMES, _LOCAL_SAFETENSORS], force=True)
def load_from_sampfx(filename: str, map_location: Any = None) -> dict[str, Any]:
    return read_weights(filename, map_location)
