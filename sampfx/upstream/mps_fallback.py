"""mmengine chooses Apple's `mps` wherever it exists, and has no setting to choose the CPU.

`mps` has no float64 and no backend for distributed runs, and sampfx is not tested on it.
"""

import mmengine.device.utils


def fall_back_from_mps() -> None:
    """From now on, mmengine chooses the CPU in this process if it would have chosen `mps`."""
    if mmengine.device.utils.DEVICE == "mps":
        mmengine.device.utils.DEVICE = "cpu"
