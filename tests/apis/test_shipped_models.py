import pytest
import torch

from sampfx.apis import shipped_models
from sampfx.cli import main
from sampfx.errors import InputError

METAFILE = """
Models:
  - Name: sampfx-tiny
    Config: configs/tiny/tiny.py
    Weights: sampfx/weights/tiny.safetensors
    Results:
      - {Task: Object Proposals, Dataset: Shapes, Metrics: {AR@100: 0.5}}
  - Name: untrained
    Config: configs/tiny/untrained.py
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    (tmp_path / "model-index.yml").write_text("Import: [metafile.yml]")
    (tmp_path / "metafile.yml").write_text(METAFILE)
    monkeypatch.setattr(shipped_models, "mim_folder", lambda: tmp_path)
    return tmp_path


def test_name_gives_config_and_weights(index):
    config, weights = shipped_models.find_model("sampfx-tiny")
    assert config == index / "configs/tiny/tiny.py"
    assert weights.parts[-3:] == ("sampfx", "weights", "tiny.safetensors")
    torch.save({"a": torch.ones(1)}, index / "my.pth")
    assert shipped_models.find_model("sampfx-tiny", index / "my.pth") == (config, index / "my.pth")
    with pytest.raises(InputError, match="untrained is neither .* one of: sampfx-tiny$"):
        shipped_models.find_model("untrained")


def test_a_superpixel_model_is_refused_for_proposals():
    with pytest.raises(InputError, match="sampfx superpixels"):
        shipped_models.find_model("deepfh-tiny")


def test_command_lists_the_models_with_weights(index, capsys):
    assert main(["models"]) == 0
    printed = capsys.readouterr().out
    assert "sampfx-tiny (default)" in printed and "Shapes: AR@100 0.5" in printed
    assert "untrained" not in printed
