"""The one door to ONNX Runtime, which is optional."""

import os
from importlib import import_module
from typing import Any

import numpy as np

from sampfx.errors import InputError
from sampfx.io.images import PathLike


def onnx_library(name: str) -> Any:
    """A module of the extra `sampfx[onnx]`."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"ONNX models need {error.name}: pip install 'sampfx[onnx]'") from None


def optimise(content: bytes, target: PathLike, fuse: bool = False) -> None:
    """Write a graph without its needless nodes; with `fuse`, in ONNX Runtime's own operators.

    Neither depends on the processor, and both would take seconds at each loading.
    """
    runtime = onnx_library("onnxruntime")
    options, levels = runtime.SessionOptions(), runtime.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if fuse else levels.ORT_ENABLE_BASIC
    )
    options.optimized_model_filepath, options.log_severity_level = os.fspath(target), 3
    runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def open_session(content: bytes, path: PathLike, threads: int, fuse: bool = False) -> Any:
    """A session on the CPU. `fuse` is for a graph that was written without."""
    runtime = onnx_library("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if not fuse:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Plans are kept for each shape of input, and photographs have many.
    options.enable_mem_pattern = False
    # Threads that spin would take the cores from the host's kernels, which follow each run.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no base class of their own
        raise InputError(f"{path} is truncated or is not an ONNX model: {error}") from None


def run_session(session: Any, **inputs: np.ndarray) -> dict[str, np.ndarray]:
    """All outputs, by name."""
    names = [output.name for output in session.get_outputs()]
    inputs = {item.name: inputs[item.name] for item in session.get_inputs()}
    try:
        return dict(zip(names, session.run(names, inputs), strict=True))
    except Exception as error:
        if "Failed to allocate memory" in str(error) or "bad_alloc" in str(error):
            raise MemoryError(str(error)) from None
        raise
