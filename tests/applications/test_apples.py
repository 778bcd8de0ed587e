import numpy as np
import pytest
from PIL import Image

from sampfx.cli import main
from sampfx.io.annotations import read_annotations


@pytest.fixture
def orchard(tmp_path, draw_discs, monkeypatch):
    (tmp_path / "masks").mkdir()
    for index in range(4):
        labels = draw_discs(tmp_path / f"images/tree {index}.png", index)
        Image.fromarray(labels).save(tmp_path / f"masks/tree {index}.png")
    monkeypatch.setenv("SAMPFX_MINNEAPPLE_ROOT", str(tmp_path))
    return ["convert", "minneapple", str(tmp_path), "-o", str(tmp_path / "instances.json")]


def test_each_value_of_a_map_is_one_apple(orchard, tmp_path):
    labels = np.full((96, 96), 7, np.uint8)  # no background, and an apple in two parts
    labels[:2, :3] = labels[90:, 95:] = 200
    Image.fromarray(labels).save(tmp_path / "masks/tree 1.png")
    assert main(orchard) == 0
    image = read_annotations(tmp_path / "instances.json").images[1]
    assert image.file_name == "images/tree 1.png" and image.areas.tolist() == [96 * 96 - 12, 12]
    np.testing.assert_array_equal(image.masks().to_dense(), [labels == 7, labels == 200])
    np.testing.assert_array_equal(image.boxes, image.masks().boxes)


def test_a_map_that_is_missing_or_of_another_size_is_named(orchard, tmp_path, capsys):
    Image.new("L", (10, 12)).save(tmp_path / "masks/tree 2.png")
    assert main(orchard) == 2 and "10x12" in capsys.readouterr().err
    (tmp_path / "masks/tree 2.png").unlink()
    assert main(orchard) == 2 and "tree 2.png: no such" in capsys.readouterr().err
    assert not (tmp_path / "instances.json").exists()


@pytest.mark.parametrize(
    "name", ["attentionmask_r50_4-16", "tiled-attentionmask_r50", "tiled-fastmask_r50"]
)
def test_a_config_trains_and_reports_extra_small_apples(orchard, small_runner, name):
    assert main(orchard) == 0
    runner = small_runner(f"apples/{name}_17e_minneapple.py")
    runner.train()
    assert len(runner.train_dataloader.dataset) == (48 if "tiled" in name else 2)
    assert runner.val_dataloader.dataset.get_data_info(
        0
    ) != runner.test_dataloader.dataset.get_data_info(0)
    assert 0 <= runner.test()["proposals/AR_xs@100"] <= 1
