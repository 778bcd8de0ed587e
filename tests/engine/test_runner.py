"""Its checkpoints, and its trainings on a Mac, are tested with the loops."""

import runpy

import pytest
from mmengine import Config
from mmengine.device import get_device
from mmengine.registry import RUNNERS

from sampfx.engine.runner import SampfxRunner


def test_mmdets_train_script_finds_the_runner_of_our_configs(repo_root):
    config = Config.fromfile(repo_root / "configs/_base_/default_runtime.py")
    assert RUNNERS.module_dict[config.runner_type] is SampfxRunner


@pytest.mark.parametrize(("found", "used"), [("mps", "cpu"), ("cuda", "cuda")])
@pytest.mark.parametrize("script", ["train.py", "test.py"])
def test_our_scripts_leave_mps_whatever_the_runner(repo_root, monkeypatch, script, found, used):
    run, devices = runpy.run_path, []
    monkeypatch.setattr("mmengine.device.utils.DEVICE", found)
    monkeypatch.setattr(runpy, "run_path", lambda *args, **kwargs: devices.append(get_device()))
    run(str(repo_root / "tools" / script), run_name="__main__")
    assert devices == [used]
