"""Hands over to MMDetection's own test.py, with all of its options: see `--help`."""

import runpy
from pathlib import Path

import sampfx.plugin  # noqa: F401
from sampfx.upstream.mps_fallback import fall_back_from_mps

if __name__ == "__main__":
    import mmdet

    fall_back_from_mps()
    runpy.run_path(str(Path(mmdet.__file__).parent / ".mim/tools/test.py"), run_name="__main__")
