"""Run a documented command in this process or, if it takes hours or installs, check it."""

import argparse
import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import mmdet
import pytest
import torch
from mmengine import Config
from packaging.requirements import Requirement
from torch.distributed.run import get_args_parser

from sampfx import cli
from sampfx.apis.ablation.plan import plan_rows
from sampfx.cli.ablate import _assignments
from sampfx.io.weights import read_weights
from sampfx.resources import weights_folder

from . import command_results
from .pages import PROJECT, ROOT
from .snippets import build_model

MMDET_TOOLS = Path(mmdet.__file__).parent / ".mim/tools"
SHIPPED = [path.stem for path in weights_folder().glob("*.safetensors")]


class _Parsing(BaseException):
    pass


def run_script(script, arguments):
    path = [str(Path(script).parent), *sys.path]
    with patch.object(sys, "argv", [str(script), *arguments]), patch.object(sys, "path", path):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code


def script_parser(script):
    """Start a script, and stop it as it reads its options."""

    def stop(parser, *arguments):
        raise _Parsing(parser)

    with patch.object(argparse.ArgumentParser, "parse_args", stop), pytest.raises(_Parsing) as end:
        run_script(script, [])
    return end.value.args[0]


def command_parser(name):
    parser = argparse.ArgumentParser(prog=f"sampfx {name}", allow_abbrev=False)
    import_module(f"sampfx.cli.{name}").add_arguments(parser)
    return parser


def make_targets():
    return re.findall(r"(?m)^([a-z-]+):", (ROOT / "Makefile").read_text())


def execute(command):
    program, *arguments = command.words
    added = command.variables.get("PYTHONPATH")
    path = [os.path.abspath(added), *sys.path] if added else sys.path
    with patch.dict(os.environ, command.variables), patch.object(sys, "path", path):
        assert program in PROGRAMS, f"{program} is neither run nor checked: add it to PROGRAMS"
        PROGRAMS[program](*arguments)


def sampfx(name, *arguments):
    args = command_parser(name).parse_args(arguments)
    if name == "ablate" and not set(args.configs) <= set(SHIPPED):  # each row is a full training
        grid, options = _assignments(args.grid), _assignments(args.cfg_options)
        model = plan_rows(args.configs, args.out, grid, options, seeds=args.seeds)[-1].config.model
        model.backbone = model.backbone.get("backbone", model.backbone)  # a frozen one downloads
        with torch.device("meta"):
            build_model(model)
        return
    with redirect_stdout(io.StringIO()) as printed:
        assert cli.main([name, *arguments]) == 0
    print(printed.getvalue(), end="")
    getattr(command_results, name)(args, printed.getvalue())


def python(script, *arguments):
    if script == "-m":
        assert arguments[0] == "sampfx"
        sampfx(*arguments[1:])
    elif script == "tools/train.py":
        train(*arguments)
    elif script == "tools/test.py":
        evaluate(*arguments)
    elif script == "tools/export_weights.py":
        run_script(script, arguments)
        given, written = (read_weights(name)["state_dict"] for name in arguments[:2])
        torch.testing.assert_close(written, given, atol=1e-3, rtol=1e-3)
    else:  # benchmarks, on real photographs
        script_parser(script).parse_args(arguments)
        for name in (word for word in arguments if word.startswith("configs/")):
            Config.fromfile(name)


def _is_small(config):
    """Whether the sandbox has this config's data, and a step of its training takes seconds."""
    return not config.startswith("configs/") or config.startswith("configs/quick/")


def train(*arguments, run=True):
    args = script_parser(MMDET_TOOLS / "train.py").parse_args(arguments)
    config = Config.fromfile(args.config)
    folder = Path(args.work_dir or Path("work_dirs", Path(args.config).stem))
    folder.mkdir(parents=True, exist_ok=True)
    # Later commands must name the checkpoint with which the whole training would end.
    steps = config.get("whole_steps") or config.train_cfg.get("max_iters")
    last = folder / (f"iter_{steps}.pth" if steps else f"epoch_{config.train_cfg.max_epochs}.pth")
    if run and _is_small(args.config):
        run_script("tools/train.py", arguments)
        shutil.copy(folder / f"iter_{config.train_cfg.max_iters}.pth", last)
    else:
        torch.save({"state_dict": {"weight": torch.ones(1, 1)}}, last)


def evaluate(*arguments, run=True):
    args = script_parser(MMDET_TOOLS / "test.py").parse_args(arguments)
    assert args.config.endswith(".safetensors") or Config.fromfile(args.config).test_dataloader
    shipped = re.sub(r"^sampfx://(.*)", rf"{weights_folder()}/\1.safetensors", args.checkpoint)
    assert Path(shipped).is_file()
    if run and (_is_small(args.config) or args.checkpoint.startswith("sampfx://")):
        run_script("tools/test.py", arguments)
        log = max(Path("work_dirs").glob("*/2*/2*.json"), key=os.path.getmtime)
        command_results.scored(args.config, json.loads(log.read_text()))


def mim(action, package, config, *options):
    assert package == "mmdet"
    if action == "train":
        train(config, *options, run=False)
    else:
        assert (action, options[0]) == ("test", "--checkpoint")
        evaluate(config, *options[1:], run=False)


def torchrun(*arguments):
    """Several ranks take a process each. The tests of the tools start them."""
    args = get_args_parser().parse_args(arguments)
    words = [args.training_script, *args.training_script_args]
    if args.no_python:
        PROGRAMS[words[0]](*words[1:])
    else:
        python(*["-m"] * args.module, *words)


def dist_train(config, processes, *options):
    assert processes.isdigit()
    train(config, *options, run=False)


def dist_test(config, checkpoint, processes, *options):
    assert processes.isdigit()
    evaluate(config, checkpoint, *options, run=False)


def pip(action, *arguments):
    assert action in ("install", "uninstall", "list")
    extras = PROJECT["optional-dependencies"]
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.startswith("./"):
            assert (ROOT / word / "pyproject.toml").is_file()
        elif word.startswith("."):
            assert Requirement(f"sampfx{word[1:]}").extras <= set(extras)
        elif not word.startswith(("-", "git+")) and before != "-c":
            assert Requirement(word).name != "sampfx" or action != "install", "it is not on PyPI"


def make(*arguments):
    assert {word for word in arguments if "=" not in word} <= set(make_targets())


def train_default_model():
    script = ROOT / "tools/train_default_model.sh"
    assert os.access(script, os.X_OK)
    subprocess.run(["bash", "-n", script], check=True)


PROGRAMS = {
    "cp": shutil.copy,
    "make": make,
    "mim": mim,
    "pip": pip,
    "python": python,
    "sampfx": sampfx,
    "tools/dist_test.sh": dist_test,
    "tools/dist_train.sh": dist_train,
    "tools/train_default_model.sh": train_default_model,
    "torchrun": torchrun,
}
