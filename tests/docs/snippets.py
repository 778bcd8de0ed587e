"""Run a page's Python: programs as they are, and parts of configs by building what they set."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
from mmdet.registry import DATASETS, HOOKS, METRICS, MODELS, OPTIM_WRAPPERS
from mmengine import Config, DefaultScope
from mmengine.runner import Runner

import sampfx
from sampfx.io.images import read_image

from .python_results import CHECKS

# Under a part of a config for which the page gives no base.
MODEL_BASE = '_base_ = "sampfx::sampfx/sampfx-tiny.py"'
DATA_BASE = '_base_ = "sampfx::_base_/datasets/coco.py"'
ELLIPSES = {"[...]": "[30, 20, 10]", "dict(...)": 'dict(type="ResNet", depth=18, base_channels=4)'}


def given_names():
    """What the text around a snippet takes for granted."""
    image = read_image("photo.jpg")
    weights = np.random.default_rng(0).random((4, *image.shape[:2]), np.float32)
    arguments = {"scale": 1, "scales": [10, 100], "min_sizes": [5, 20]}
    return {"sampfx": sampfx, "image": image, "weights": weights, **arguments}


def is_config(text):
    """Whether it only assigns plain values."""
    tree = ast.parse(text)
    calls = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return calls <= {"dict"} and all(isinstance(node, ast.Assign) for node in tree.body)


def build_model(settings):
    with DefaultScope.overwrite_default_scope("mmdet"):
        return MODELS.build(settings)


class Snippets:
    """Those of one page, which share their names. A config part has the last `_base_` above it."""

    def __init__(self):
        self.names, self.base = given_names(), None

    def run(self, text):
        if name := re.match(r"# (\w+\.py)\n", text):  # a file for a later command
            Path(name[1]).write_text(text)
        elif is_config(text):
            self._build(text)
        else:
            checks = [check for piece, check in CHECKS.items() if piece in text]
            values = self._execute(text)
            assert checks, "its result is not checked: add it to python_results.py"
            for check in checks:
                check(self.names, values)

    def _execute(self, text):
        """Run a program, and return the values of its bare expressions."""
        values = []
        for node in ast.parse(text).body:
            if isinstance(node, ast.Expr):
                values.append(eval(ast.unparse(node), self.names))
            else:
                exec(ast.unparse(node), self.names)
        return values

    def _build(self, text):
        for ellipsis, value in ELLIPSES.items():
            text = text.replace(ellipsis, value)
        if text.startswith("_base_"):
            self.base, text = text.split("\n", 1)
        base = self.base or (DATA_BASE if "_dataloader" in text else MODEL_BASE)
        Path("snippet.py").write_text(f"{base}\n{text}")
        config = Config.fromfile("snippet.py")
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)]
        read = {node.id for node in nodes if isinstance(node.ctx, ast.Load)}
        with DefaultScope.overwrite_default_scope("mmdet"):
            for field in sorted({node.id for node in nodes} - read - {"custom_imports"}):
                _build_field(field, config[field])


def _build_field(field, value):
    if field in ("model", "backbone"):
        build_model(value)
    elif field.endswith("_dataloader"):
        assert DATASETS.build(value.dataset)[0]["inputs"].ndim == 3
    elif field.endswith("_evaluator"):
        METRICS.build(value)
    elif field == "default_hooks":
        for hook in value.values():
            HOOKS.build(hook)
    elif field == "optim_wrapper":
        assert OPTIM_WRAPPERS.get(value.get("type", "OptimWrapper"))
    else:
        assert field in inspect.signature(Runner).parameters, "the runner has no such field"
