"""The optimiser, its wrappers, hooks and loops. Importing this registers them with MMDetection."""

# ruff: noqa: F401
from sampfx.engine import (
    bfloat16_training,
    level_check,
    muon,
    resumable_loops,
    runner,
    split_check,
    visualizer,
)
