"""Hands over to MMDetection's own test.py, with all of its options: see `--help`.

`test.py MODEL.safetensors ANNOTATIONS` scores a weights file that holds its config.
"""

import os
import runpy
import sys
from pathlib import Path

import sampfx.plugin  # noqa: F401
from sampfx.upstream.mps_fallback import fall_back_from_mps

if __name__ == "__main__":
    import mmdet

    if len(sys.argv) > 2 and sys.argv[1].endswith(".safetensors"):
        os.environ.update(SAMPFX_TESTED_MODEL=sys.argv[1], SAMPFX_TESTED_ANNOTATIONS=sys.argv[2])
        sys.argv[1:3] = str(Path(__file__).with_name("stored_model.py")), sys.argv[1]
    fall_back_from_mps()
    runpy.run_path(str(Path(mmdet.__file__).parent / ".mim/tools/test.py"), run_name="__main__")
