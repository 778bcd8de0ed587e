import runpy
import socket
import sys

import pytest
import torch


@pytest.fixture
def gpu_check(repo_root, tmp_path, monkeypatch):
    def run(*options):
        monkeypatch.setattr(sys, "argv", ["gpu_check.py", "--out", str(tmp_path), *options])
        with pytest.raises(SystemExit) as end:
            runpy.run_path(str(repo_root / "tools/gpu_check.py"), run_name="__main__")
        return end.value.code

    return run


def test_the_dry_run_needs_no_network_and_reports_everything(
    gpu_check, tmp_path, monkeypatch, quiet_runner
):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("needs the network"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)

    assert not gpu_check("--dry-run")

    report = (tmp_path / "report.md").read_text()
    assert report.count("| yes |") == 2 * (4 + 5) and report.count("images a second") == 4
    assert "--amp" in report


def test_without_a_gpu_it_fails(gpu_check, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert gpu_check() == 2
