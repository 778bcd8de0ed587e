import fractions

import pytest
import torch
from mmdet.apis import DetInferencer
from mmengine.runner import CheckpointLoader

import sampfx.plugin  # noqa: F401
from sampfx.errors import InputError
from sampfx.io.weights import READS_TRAINING_CHECKPOINTS, read_weights, save_weights


@pytest.mark.skipif(not READS_TRAINING_CHECKPOINTS, reason="needs torch 2.6")
def test_a_download_may_hold_tensors_but_no_pickled_class(tmp_path, monkeypatch):
    def download(url, target, *arguments, **options):
        torch.save({"a": torch.ones(1) if "plain" in url else fractions.Fraction(1, 2)}, target)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", download)
    assert CheckpointLoader.load_checkpoint("https://localhost/plain.pth") == {"a": 1}
    for name in ("https://localhost/other.pth", "open-mmlab://detectron/resnet50_caffe"):
        with pytest.raises(InputError, match="^https.*is refused: .*fractions.Fraction"):
            CheckpointLoader.load_checkpoint(name)
        with pytest.raises(InputError, match="is refused"):
            read_weights(name)
    assert read_weights("https://localhost/plain.pth")["state_dict"] == {"a": 1}
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    assert CheckpointLoader.load_checkpoint("https://localhost/other.pth") == {"a": 0.5}


def test_the_inferencer_runs_no_config_that_a_checkpoint_holds(tmp_path):
    config = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    save_weights(tmp_path / "w.safetensors", {"a": torch.ones(1)}, {"cfg": config})
    with pytest.raises(InputError, match="give a config file"):
        DetInferencer(weights=str(tmp_path / "w.safetensors"), device="cpu")
    assert not (tmp_path / "ran").exists()
