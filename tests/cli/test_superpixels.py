import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data

from sampfx.cli import main
from sampfx.errors import InputError
from sampfx.evaluation.superpixels import measure
from sampfx.io.images.label_maps import find_map, read_label_maps, write_label_map
from sampfx.runs import superpixels as superpixel_runs
from sampfx.superpixels import segment

PHOTO = data.chelsea()[::5, ::5]


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for name in ("a.png", "a.JPG", "sub/é 1.png"):
        Image.fromarray(PHOTO).save(tmp_path / "photos" / name)
    (tmp_path / "photos/notes.txt").write_text("no image")
    return tmp_path / "photos"


def run(photos, *options, out="out", method="etps"):
    fixed = ["-o", photos.parent / out, "--method", method, "--count", 300]
    return main(["superpixels", *map(str, [photos, *fixed, *options])])


def test_writes_a_map_and_a_picture_for_each_photograph(photos):
    assert run(photos, "--set", "compactness=20", "colours=rgb") == 0
    out = photos.parent / "out"
    written = {
        file.relative_to(out).as_posix()
        for file in out.rglob("*")
        if file.suffix in (".png", ".jpg")
    }
    names = ("a.png", "a.JPG", "sub/é 1.png")
    assert written == {name + end for name in names for end in (".png", ".boundaries.jpg")}
    expected = segment(PHOTO, "etps", 300, compactness=20, colours="rgb")
    np.testing.assert_array_equal(read_label_maps(out / "a.png.png"), [expected])
    assert (out / "a.png.png").read_bytes()[24] == 16  # the bit depth


def test_truncated_file_is_named_and_the_others_are_kept(photos, capsys):
    (photos / "a.JPG").write_bytes((photos / "a.JPG").read_bytes()[:900])
    assert run(photos, "--no-pictures") == 2
    assert "a.JPG" in capsys.readouterr().err
    assert len(list((photos.parent / "out").rglob("*.png"))) == 2


def test_measures_an_outside_method(photos, capsys):
    truth = segment(PHOTO, "etps", 4)
    write_label_map(truth, photos.parent / "truth/a.png.png")
    assert run(photos, out="outside") == 0
    capsys.readouterr()
    options = ["--set", f"folder={photos.parent / 'outside'}", "--json", "--annotations"]
    assert run(photos, *options, photos.parent / "truth", method="folder") == 0
    expected = measure(segment(PHOTO, "etps", 300), truth).to_dict()
    assert json.loads(capsys.readouterr().out) == pytest.approx(expected | {"images": 1})


def test_names_in_annotations_stay_below_the_output(photos):
    images = [{"id": 1, "file_name": "../a.png", "height": 60, "width": 91}]
    annotations = [{"image_id": 1, "segmentation": [[5, 5, 50, 5, 50, 40]]}]
    (file := photos.parent / "a.json").write_text(
        json.dumps({"images": images, "annotations": annotations})
    )
    assert run(photos / "sub", "--annotations", file, "--set", "edges=truth", method="ea-etps") == 0
    assert (photos / "out/a.png.png").exists()


@pytest.mark.parametrize(
    ("change", "again"), [("nothing", 1), ("settings", 3), ("photograph", 2), ("output", 2)]
)
def test_goes_on_after_an_interruption_unless_something_changed(photos, monkeypatch, change, again):
    calls = []

    def counted(*arguments, **params):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return segment(*arguments, **params)

    monkeypatch.setattr(superpixel_runs, "segment", counted)
    assert run(photos) == 130
    if change == "photograph":
        Image.fromarray(PHOTO[::-1]).save(photos / "a.png")
    if change == "output":
        (photos.parent / "out/a.png.png").unlink()
    with pytest.raises(InputError, match="unfinished"):
        find_map(photos.parent / "out", photos / "a.JPG")
    assert run(photos, *["--set", "smoothness=3"] * (change == "settings")) == 0
    assert len(calls) == 3 + again


def test_never_overwrites_an_input(photos, capsys):
    Image.fromarray(PHOTO).save(photos / "a.png.png")
    assert run(photos, out="photos") == 2
    assert "a.png.png is an input" in capsys.readouterr().err


@pytest.mark.parametrize("options", [("--set", "k=3"), ("--set", "compactness=-1"), ("--json",)])
def test_bad_option_is_one_line_and_writes_nothing(photos, capsys, options):
    assert run(photos, *options) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert not (photos.parent / "out").exists()


def test_stored_maps_are_not_written_over_or_hidden(photos, capsys):
    assert run(photos) == 0
    out = photos.parent / "out"
    assert run(photos, "--overwrite", "--set", f"folder={out}", method="folder") == 2
    assert "is an input" in capsys.readouterr().err


def test_a_corrected_map_is_replaced_only_on_request(photos):
    run(photos)
    write_label_map(np.zeros((60, 91), int), corrected := photos.parent / "out/a.png.png")
    assert run(photos) == 2 and not read_label_maps(corrected)[0].any()
    assert run(photos, "--overwrite") == 0 and read_label_maps(corrected)[0].any()


def test_a_rerun_with_fewer_photographs_also_replaces_a_run_of_the_first_release(photos):
    run(photos)
    shutil.rmtree(photos.parent / "out/.sampfx")
    assert run(photos) == 0
    shutil.rmtree(photos / "sub")
    assert run(photos, "--no-pictures") == 0
    assert sorted(os.listdir(photos.parent / "out")) == [".sampfx", "a.JPG.png", "a.png.png"]


def test_a_loop_and_a_pipe_are_named_and_the_rest_done(photos, capsys):
    (photos / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(photos / "pipe.jpg")
    assert run(photos) == 2
    printed = capsys.readouterr()
    assert "loop.jpg: " in printed.err and "pipe.jpg: " in printed.err and "3 of 5" in printed.out
