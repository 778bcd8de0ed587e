"""Let a config inherit from ours: `_base_ = "sampfx::family/name.py"`.

mmengine hard-codes the packages that may stand before `::`. Joining that list is not enough,
since it also takes the name for a registry scope, and our parts live in mmdet's.
"""

from typing import Any

from sampfx.resources import mim_folder
from sampfx.upstream.config_values import pass_values_to_bases

PREFIX = "sampfx::"


def allow_sampfx_bases(config_class: Any) -> None:
    """Patch mmengine's `Config`, which is passed in because its package is still importing."""
    resolve_others = config_class._get_cfg_path

    def resolve(cfg_path: str, filename: str) -> tuple[str, str | None]:
        if cfg_path.startswith(PREFIX):
            return str(mim_folder() / "configs" / cfg_path.removeprefix(PREFIX)), "mmdet"
        return resolve_others(cfg_path, filename)

    config_class._get_cfg_path = staticmethod(resolve)
    pass_values_to_bases(config_class)
