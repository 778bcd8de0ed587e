"""Output folders as earlier versions really wrote them."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from sampfx.cli import main
from sampfx.errors import InputError
from sampfx.io.images.label_maps import find_map, read_label_maps
from sampfx.io.results import read_results

from .write import NAMES, PROPOSE, REFINE, SUPERPIXELS

FIRST = "651715b"


@pytest.fixture(params=[FIRST, "ad88dfb", "f6bd459"], autouse=True)
def version(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("folders.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / request.param)
    return request.param


@pytest.fixture
def propose(small_proposer):
    model = ["--model", small_proposer["config"], "--checkpoint", small_proposer["checkpoint"]]
    return lambda out: main([*PROPOSE, out, *model])


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.name != "lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_results_give_the_labels_that_they_gave():
    assert main(["export", "proposed", "--top", "1", "--format", "coco", "-o", "again"]) == 0
    old, new = (json.loads(Path(n, "annotations.json").read_text()) for n in ("labels", "again"))
    assert new["images"] == old["images"]
    fields = "image_id", "bbox", "area", "score"
    assert [[item[name] for name in fields] for item in new["annotations"]] == [
        [item[name] for name in fields] for item in old["annotations"]
    ]
    assert [found.file_name for found in read_results("refined")] == [*NAMES]


def test_an_unfinished_run_is_still_known_as_one(capsys):
    with pytest.raises(InputError, match="unfinished, with 2 of 3"):
        next(read_results("interrupted"))
    assert main(["evaluate", "short", "labels/annotations.json"]) == 2
    assert "it lacks c.png" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["proposed", "interrupted", "short"])
def test_a_new_run_leaves_nothing_of_the_old_one_but_the_users_files(propose, out):
    Path(out, "overlays/mine.jpg").write_text("the user's")
    assert propose(out) == propose("fresh") == 0
    assert contents(out).keys() == {*contents("fresh"), "overlays/mine.jpg"}
    assert contents(out)["proposals.json"] == contents("fresh")["proposals.json"]


@pytest.mark.parametrize("out", ["proposed", "interrupted"])
def test_a_run_over_other_photographs_is_refused_and_changes_nothing(propose, out, capsys):
    Path("photos").rename("earlier")
    Path("photos").mkdir()
    shutil.copy("earlier/a.png", "photos/other.png")
    before = contents(out)
    assert propose(out) == 2 and contents(out) == before
    assert "holds results for" in capsys.readouterr().err


def test_an_edit_stays_protected(propose):
    Path("proposed/proposals.json").write_text("[ ]")
    assert propose("proposed") == 2 and Path("proposed/proposals.json").read_text() == "[ ]"


def test_a_refinement_is_replaced_if_it_has_notes(small_refiner, version):
    command = [*REFINE, "refined", *(f"--{key}={value}" for key, value in small_refiner.items())]
    assert main(command) == (2 if version == FIRST else 0)
    assert main([*command, "--overwrite"]) == main(command) == 0


def test_superpixels_are_read_and_replaced():
    old = read_label_maps(find_map("superpixels", "photos/a.png"))[0]
    assert old.shape == (30, 40)
    assert main([*SUPERPIXELS, "superpixels", "--no-pictures"]) == 0
    assert sorted(os.listdir("superpixels")) == [".sampfx", *(f"{name}.png" for name in NAMES)]


def test_a_yolo_export_is_replaced_whole():
    records = json.loads(Path("proposed/proposals.json").read_text())
    Path("fewer.json").write_text(json.dumps(records[:4]))
    options = ["--top", "1", "--format", "yolo", "--images", "photos", "--overwrite"]
    assert main(["export", "fewer.json", *options, "-o", "yolo"]) == 0
    assert sorted(os.listdir("yolo/labels")) == ["a.txt", "b.txt"]
