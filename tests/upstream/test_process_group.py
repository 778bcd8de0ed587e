import os

import mmengine.dist.utils
import pytest
import torch
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel

import sampfx.plugin  # noqa: F401

LAUNCHERS = ["pytorch", "slurm", "mpi"]


@pytest.fixture
def launch(monkeypatch):
    """Start the last of four ranks on a stand-in for a machine. Gives its backend and its GPU."""

    def launch(launcher, device, gpus=0, **variables):
        ranks = "RANK LOCAL_RANK SLURM_PROCID SLURM_LOCALID OMPI_COMM_WORLD_RANK"
        counts = "WORLD_SIZE LOCAL_WORLD_SIZE SLURM_NTASKS OMPI_COMM_WORLD_SIZE"
        variables |= dict.fromkeys([*ranks.split(), "OMPI_COMM_WORLD_LOCAL_RANK"], "3")
        variables |= dict.fromkeys([*counts.split(), "OMPI_COMM_WORLD_LOCAL_SIZE"], "4")
        variables |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1", "SLURM_NODELIST": "localhost"}
        for name, value in {"SLURM_STEP_TASKS_PER_NODE": "4(x12),1", **variables}.items():
            monkeypatch.setenv(name, value)
        started, chosen = {}, []
        monkeypatch.setattr(
            MMDistributedDataParallel, "__init__", MMDistributedDataParallel.__init__
        )
        monkeypatch.setattr("mmengine.device.utils.DEVICE", device)
        monkeypatch.setattr(torch.distributed, "init_process_group", started.update)
        if gpus:
            monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
            monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
        getattr(mmengine.dist.utils, f"_init_dist_{launcher}")("nccl")
        assert os.environ["SLURM_LOCALID"] == os.environ["OMPI_COMM_WORLD_LOCAL_RANK"] == "3"
        return started["backend"], chosen

    return launch


@pytest.mark.parametrize("device", ["cpu", "mps"])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_without_a_gpu_start_gloo_on_the_cpu(launch, launcher, device):
    assert launch(launcher, device) == ("gloo", [])
    assert get_device() == "cpu" and os.environ["LOCAL_RANK"] == "3"


@pytest.mark.parametrize(("gpus", "backend", "gpu"), [(4, "nccl", 3), (2, "gloo", 1)])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_take_the_gpus_in_turn_and_share_them_over_gloo(launch, launcher, gpus, backend, gpu):
    assert launch(launcher, "cuda", gpus) == (backend, [gpu])
    assert os.environ["LOCAL_RANK"] == str(gpu)


def test_a_rank_that_slurm_shows_only_its_own_gpu_keeps_nccl(launch):
    assert launch("slurm", "cuda", 1, SLURM_GPUS_PER_TASK="1") == ("nccl", [0])
