"""The runner that our configs choose with `runner_type`."""

from pathlib import Path
from typing import Any

from mmengine.fileio import LocalBackend, register_backend
from mmengine.registry import RUNNERS  # mmdet's train.py does not look in its own
from mmengine.runner import Runner

from sampfx.io.atomic import atomic_file, remove_partials
from sampfx.upstream.mps_fallback import fall_back_from_mps


@register_backend("sampfx_atomic")
class _AtomicBackend(LocalBackend):
    def put(self, obj: bytes, filepath: str | Path) -> None:
        remove_partials([filepath])
        with atomic_file(filepath) as file:
            file.write(obj)


@RUNNERS.register_module()
class SampfxRunner(Runner):
    """mmengine's `Runner` with two fixes. Choose it with `runner_type = "SampfxRunner"`.

    It never leaves a half-written checkpoint, and on a Mac it uses the CPU.
    """

    def setup_env(self, env_cfg: dict) -> None:
        fall_back_from_mps()
        super().setup_env(env_cfg)

    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: dict | None = None,
        *args: Any,
        backend_args: dict | None = None,
        **kwargs: Any,
    ) -> None:
        # mmengine writes in place, so a kill or a full disk would also destroy an earlier file.
        if "://" not in str(out_dir) and file_client_args is None and not backend_args:
            backend_args = {"backend": "sampfx_atomic"}
        super().save_checkpoint(
            out_dir, filename, file_client_args, *args, backend_args=backend_args, **kwargs
        )
