import fractions
import pickle

import pytest
import torch
from mmdet.models import ResNet
from mmengine.runner import CheckpointLoader

import sampfx.plugin  # noqa: F401
from sampfx.errors import InputError
from sampfx.io import weights


def test_init_cfg_takes_a_backbone_from_the_hub(tmp_path, monkeypatch):
    source = ResNet(18, base_channels=4)
    weights.save_weights(tmp_path / "timm/net.a1/model.safetensors", source.state_dict())
    monkeypatch.setenv("SAMPFX_HUB_DIR", str(tmp_path))
    init_cfg = {"type": "Pretrained", "checkpoint": "hf://timm/net.a1"}
    backbone = ResNet(18, base_channels=4, init_cfg=init_cfg)
    backbone.init_weights()
    torch.testing.assert_close(backbone.state_dict(), source.state_dict())


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("hf://a/b.c", ("a/b.c", "model.safetensors", "main")),
        ("hf://a/b@12ab", ("a/b", "model.safetensors", "12ab")),
        ("hf://a/b@12ab/c/d.bin", ("a/b", "c/d.bin", "12ab")),
    ],
)
def test_a_hub_name_gives_repository_file_and_revision(monkeypatch, name, parts):
    monkeypatch.setattr(weights, "fetch_hub_file", lambda *arguments: arguments)
    assert weights.locate_weights(name) == parts


def test_a_malformed_hub_name_shows_the_form():
    with pytest.raises(InputError, match="OWNER/NAME"):
        CheckpointLoader.load_checkpoint("hf://resnet18")


def test_shipped_weights_are_found_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "weights_folder", lambda: tmp_path)
    weights.save_weights(tmp_path / "small.safetensors", {"a": torch.ones(1)}, {"seed": 3})
    assert CheckpointLoader.load_checkpoint("sampfx://small")["meta"] == {"seed": 3}
    with pytest.raises(InputError, match="shipped weights are small"):
        CheckpointLoader.load_checkpoint("sampfx://large")


@pytest.mark.skipif(not weights.READS_TRAINING_CHECKPOINTS, reason="needs torch 2.6")
def test_pickles_stay_with_mmengine_and_the_users_choice_to_trust_them(tmp_path, monkeypatch):
    torch.save({"meta": fractions.Fraction(1, 2)}, path := str(tmp_path / "w.pth"))
    with pytest.raises(pickle.UnpicklingError, match="fractions.Fraction"):
        CheckpointLoader.load_checkpoint(path)
    with pytest.raises(FileNotFoundError):
        CheckpointLoader.load_checkpoint(str(tmp_path / "absent.pth"))

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert CheckpointLoader.load_checkpoint(path) == {"meta": 0.5}
    with pytest.raises(InputError, match=r"^\S+w.pth is refused: .*fractions.Fraction.*code$"):
        weights.read_weights(path)


@pytest.mark.parametrize("name", ["a.pth", "s3://b/a.safetensors", "https://b/a.safetensors"])
def test_mmengines_own_names_keep_their_loaders(name):
    assert CheckpointLoader._get_checkpoint_loader(name).__module__.startswith("mmengine")
