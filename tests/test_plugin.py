"""What a program of the user's notices of sampfx. One fresh interpreter serves most tests."""

import json
import re

import numpy as np
import pytest
from packaging.specifiers import SpecifierSet

from sampfx import Proposer
from sampfx.io import weights

PROGRAM = """
import gc, json, logging, pickle, random, sys
import numpy as np, torch
import mmengine.runner.runner
from mmengine.model import MMDistributedDataParallel

def state():
    return {
        "python": random.getstate(),
        "numpy": pickle.dumps(np.random.get_state()),
        "torch": torch.get_rng_state().tolist(),
        "logging": (list(logging.root.handlers), logging.root.level),
        "garbage collector": gc.isenabled(),
        "saving": mmengine.runner.runner.save_checkpoint,
        "model wrapper": MMDistributedDataParallel.__init__,
    }

def note(step):
    changed[step] = [name for name, value in state().items() if value != before[name]]

before, changed = state(), {}
import sampfx.plugin
note("importing")
proposer = sampfx.Proposer(sys.argv[1], sys.argv[2], top=3)
note("building")
photo = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
proposer(photo)
note("proposing")
sampfx.refine(photo, photo[None, ..., 0] > 99, config=sys.argv[3], checkpoint=sys.argv[4])
note("refining")
print(json.dumps(changed))
logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="mine: %(message)s")
logging.info("heard")
"""


@pytest.fixture(scope="module")
def printed(run_python, small_proposer, small_refiner):
    return run_python("-c", PROGRAM, *small_proposer.values(), *small_refiner.values()).splitlines()


@pytest.mark.parametrize("step", ["importing", "building", "proposing", "refining"])
def test_the_callers_state_stays_as_it_was(printed, step):
    assert json.loads(printed[-2])[step] == []


def test_the_caller_can_still_configure_logging(printed):
    assert printed[-1] == "mine: heard"


def test_a_proposer_takes_the_names_that_mmdets_scripts_take(small_proposer, tmp_path, monkeypatch):
    config, checkpoint = small_proposer.values()
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/model.safetensors").symlink_to(checkpoint)
    monkeypatch.setenv("SAMPFX_HUB_DIR", str(tmp_path))
    monkeypatch.setattr(weights, "weights_folder", lambda: tmp_path / "a/b")
    photo = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    expected = Proposer(config, checkpoint, top=3)(photo).to_coco()
    for name in ("sampfx://model", "hf://a/b"):
        assert Proposer(config, name, top=3)(photo).to_coco() == expected != []


def test_pip_refuses_a_python_on_which_mmengine_fails(repo_root):
    text = (repo_root / "pyproject.toml").read_text()
    allowed = SpecifierSet(re.search('requires-python = "(.*?)"', text)[1])
    assert list(allowed.filter(["3.10.0", "3.13.9", "3.14.0"])) == ["3.10.0", "3.13.9"]
