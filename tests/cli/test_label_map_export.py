"""`sampfx export --format label-maps`, read back by tifffile, Pillow and `sampfx convert`."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from sampfx.cli import main
from sampfx.io.annotations import read_annotations
from sampfx.io.images.label_maps import read_instance_map, write_instance_map
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks

NAMES = ["a.jpg", "a.png", "é 1.5.png", "b/a.png", "c/a.png"]


def dots(count):
    """So many masks of two pixels, best first."""
    corners = np.mgrid[0:40:2, 0:20].reshape(2, -1).T[:count]
    return CompactMasks.paste(np.ones((count, 1, 1)), np.c_[corners, corners + (2, 1)], 20, 40)


def write_run(masks, names=NAMES, path="run/proposals.json"):
    scores = np.linspace(1, 0.1, len(masks))
    write_results(path, [to_records(n, name, scores, masks) for n, name in enumerate(names)])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for name in NAMES:
        Path("photos", name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (40, 20)).save(Path("photos", name))
    write_run(dots(300))


def export(*options, out="maps", results="run"):
    return main(["export", results, "--format", "label-maps", "-o", out, *options])


@pytest.mark.parametrize("out", ["maps", "photos"])
def test_every_photograph_gets_its_own_map_which_convert_reads_back(out):
    assert export(out=out) == export(out=out) == 0
    stems = ["a.jpg", "a.png", "b/a", "c/a", "é 1.5"]
    assert sorted(Path(out).rglob("*.tif")) == sorted(Path(out, f"{s}_masks.tif") for s in stems)
    labels = tifffile.imread(f"{out}/b/a_masks.tif")
    assert labels.dtype == np.uint16 and np.array_equal(Image.open(f"{out}/b/a_masks.tif"), labels)
    assert ((labels == np.arange(1, 301)[:, None, None]) == dots(300).to_dense()).all()

    assert main(["convert", "label-maps", out, "--images", "photos", "-o", "back.json"]) == 0
    images = read_annotations("back.json").images
    assert [image.file_name.removeprefix("../photos/") for image in images] == NAMES
    assert all(image.masks().to_rles() == dots(300).to_rles() for image in images)


@pytest.mark.parametrize(("count", "dtype"), [(65535, np.uint16), (65536, np.uint32)])
def test_no_number_wraps_round(count, dtype):
    labels = np.arange(300 * 300).reshape(300, 300).clip(max=count)
    with open("many.tif", "wb") as file:
        write_instance_map(labels, file)
    assert tifffile.imread("many.tif").dtype == dtype
    assert (read_instance_map("many.tif") == labels).all()
    assert np.array_equal(Image.open("many.tif"), labels)


def test_the_better_mask_keeps_a_shared_pixel_and_a_hidden_one_is_named(caplog, capsys):
    boxes = [[0, 0, 10, 10], [2, 2, 4, 4], [5, 5, 20, 20]]
    write_run(CompactMasks.paste(np.ones((3, 1, 1)), boxes, 20, 40), ["a.png"])
    assert export() == 0 and "1 masks are missing" in caplog.text
    assert tifffile.imread("maps/a_masks.tif").diagonal()[[3, 7, 15]].tolist() == [1, 1, 3]
    assert "2 results" in capsys.readouterr().out


def test_an_edited_map_and_the_maps_of_another_run_stay(capsys):
    assert export() == 0
    write_run(dots(2), ["a.png"], "other/proposals.json")
    assert export(results="other") == 2 and "holds results for" in capsys.readouterr().err
    Path("maps/b/a_masks.tif").write_text("corrected")
    assert export() == 2 and Path("maps/b/a_masks.tif").read_text() == "corrected"
    assert export("--overwrite") == 0 and tifffile.imread("maps/b/a_masks.tif").max() == 300


def test_a_yolo_export_in_the_same_folder_stays():
    write_run(dots(2), NAMES[2:])
    assert main(["export", "run", "--format", "yolo", "-o", "maps"]) == export() == 0
    assert Path("maps/labels/b/a.txt").is_file() and Path("maps/b/a_masks.tif").is_file()


def test_no_map_is_written_outside_the_folder():
    write_run(dots(2), ["../photos/b/a.png", "../photos/c/a.png"])
    assert export() == 0 and sorted(os.listdir("maps")) == [".sampfx", "b", "c"]


def test_boxes_are_refused_with_advice(capsys):
    write_results("run/proposals.json", [to_records(1, "a.png", [1], None, [[0, 0, 5, 5]])])
    assert export("--images", "photos") == 2 and not Path("maps").exists()
    assert "--from-boxes" in capsys.readouterr().err
