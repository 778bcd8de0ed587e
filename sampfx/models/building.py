"""Build a part from what its detector knows."""

import inspect
from typing import Any

from mmdet.registry import MODELS


def build_part(config: dict, **known: Any) -> Any:
    """Those of `known` that the part names as arguments are passed to it."""
    kind = MODELS.get(config["type"]) if isinstance(config["type"], str) else config["type"]
    wanted = inspect.signature(kind).parameters if kind else ()
    return MODELS.build({**{key: known[key] for key in known if key in wanted}, **config})
