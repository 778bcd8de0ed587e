"""`sampfx explain` and `sampfx windows`, on untrained models."""

import json

import pytest
from mmdet.registry import MODELS
from mmengine import Config, DefaultScope
from PIL import Image
from skimage import data

from sampfx.cli import main
from sampfx.io.weights import save_weights


@pytest.fixture
def model_options(repo_root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(data.astronaut()[:384:4, ::4]).save("a.png")

    def options(name):
        config = repo_root / f"configs/quick/{name}_shapes.py"
        model = Config.fromfile(config).model
        with DefaultScope.overwrite_default_scope("mmdet"):
            save_weights("weights.safetensors", MODELS.build(model).state_dict())
        return ["--model", str(config), "--checkpoint", "weights.safetensors"]

    return options


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("attentionmask", ["attention"]),
        ("superpixel-attentionmask", ["attention", "refinement"]),
        ("sampfx", ["attention", "refinement"]),
    ],
)
def test_pictures_are_written_beside_a_broken_file(model_options, tmp_path, capsys, name, kinds):
    options = model_options(name)
    (tmp_path / "broken.jpg").write_bytes(b"no image")
    Image.new("RGB", (3, 300)).save("thin.png")

    assert main(["explain", ".", "-o", "out", *options]) == 2

    written = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert written == [f"{photo}.png.{kind}.jpg" for photo in ("a", "thin") for kind in kinds]
    assert Image.open("out/a.png.attention.jpg").width == 3 * 404 - 4
    assert "broken.jpg: not an image" in capsys.readouterr().err
    assert main(["explain", "a.png", "-o", "out", *options]) == 2
    assert "a.png.attention.jpg exists" in capsys.readouterr().err


def test_windows_are_counted_without_the_crowds(model_options, tmp_path, capsys):
    options = model_options("attentionmask")
    outline = [[16, 16, 64, 16, 64, 64, 16, 64]]
    objects = [{"image_id": 1, "segmentation": outline, "iscrowd": crowd} for crowd in (0, 1)]
    images = [{"id": 1, "file_name": "a.png", "height": 96, "width": 128}]
    (tmp_path / "truth.json").write_text(json.dumps({"images": images, "annotations": objects}))
    command = ["windows", "truth.json", "--images", ".", "--crowds-as", "crowds", *options]

    assert main([*command, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert main(command) == 0
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()[2:]]

    assert figures["windows recalled S24"] == -1 and 0 <= figures["windows recalled S8"] <= 1
    kept = (1 - figures["windows pruned all"]) * (13 * 17 + 7 * 9 + 5 * 7)
    assert round(kept, 6) in range(200, 320)  # at least the 200 that the config asks for
    counted = {row[0].strip(): int(row[-1]) for row in rows}
    assert counted == {"S8": 1, "S16": 0, "S24": 0, "all": 1}
