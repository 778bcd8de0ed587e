"""The choice of a GPU, with stand-ins for the GPUs and the process group."""

import os
from unittest.mock import patch

import pytest
import torch

from sampfx.runs import ranks


@pytest.mark.parametrize("launcher", ["pytorch", "slurm"])
@pytest.mark.parametrize(
    ("gpus", "device", "chosen"),
    [(4, None, [3]), (2, "cuda", [1]), (1, None, [0]), (0, None, []), (2, "cpu", [])],
)
def test_any_number_of_ranks_fits_any_number_of_gpus(monkeypatch, launcher, gpus, device, chosen):
    started, devices = [], []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "set_device", devices.append)
    group = torch.distributed
    monkeypatch.setattr(group, "init_process_group", lambda *a, **k: started.append((a, k)))
    monkeypatch.setattr(group, "get_rank", lambda: 7)
    monkeypatch.setattr(group, "get_world_size", lambda: 8)
    monkeypatch.setattr(ranks, "_patient_group", lambda: None)
    monkeypatch.setattr(ranks.subprocess, "check_output", lambda *_, **__: "first\nsecond\n")
    variables = {
        "pytorch": dict(RANK="7", LOCAL_RANK="3", WORLD_SIZE="8", MASTER_ADDR="first"),
        "slurm": dict(
            SLURM_PROCID="7", SLURM_LOCALID="3", SLURM_STEP_NUM_TASKS="8", SLURM_NODELIST="n[1-2]"
        ),
    }
    with patch.dict(os.environ, variables[launcher], clear=True):
        assert ranks.join_ranks(device=device) == ranks.Ranks(7, 8)
        assert os.environ["MASTER_ADDR"] == "first"
    assert started == [(("gloo",), {"rank": 7, "world_size": 8})] and devices == chosen
