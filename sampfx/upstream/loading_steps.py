"""mmdet's analyze_results.py takes its loading steps from the training pipeline, by exact class.

It fails on our loaders, and on a data set that wraps the one that loads. Applied on import.
"""

from types import FunctionType

from mmdet.datasets import utils

_target = utils.get_loading_pipeline
_original = FunctionType(_target.__code__, _target.__globals__)


def loading_pipeline(pipeline: list[dict]) -> list[dict]:
    """mmdet's answer. Where it has none, steps that load any photograph and its boxes."""
    try:
        return _original(pipeline)
    except AssertionError:
        load = {"type": "LoadImageFromFile", "imdecode_backend": "sampfx"}
        return [load, {"type": "LoadAnnotations"}]


# The script has imported the function before it loads a plugin, so that very object must change.
_target.__code__ = (lambda pipeline, find: find(pipeline)).__code__
_target.__defaults__ = (loading_pipeline,)
