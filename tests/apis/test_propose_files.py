"""Whole runs, through `sampfx propose`."""

import csv
import errno
import json
import os
import re
import shutil
import weakref
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from sampfx.apis.proposer import Proposer
from sampfx.cli import main
from sampfx.inference.proposals import Proposals
from sampfx.io.atomic import atomic_file
from sampfx.io.ledger import Ledger
from sampfx.io.results import read_results
from sampfx.io.weights import save_weights
from sampfx.runs import sharded_run
from sampfx.runs.output_folder import OutputFolder
from sampfx.runs.propose import propose_files
from sampfx.runs.run import RunOptions
from sampfx.runs.sharded_run import ShardedRun
from sampfx.runs.sources import sources_in

NAMES = ["a.bmp", "a.png", "été 1.PNG", "b/a.png", "c/a.png"]


@pytest.fixture
def photos(tmp_path, scene):
    for shift, name in enumerate(NAMES):
        (tmp_path / "photos" / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.roll(scene, shift, axis=1)).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def propose(model_files, out, monkeypatch):
    """Run the command, perhaps with a Ctrl-C. Gives its status and the images it computed."""
    predict = Proposer.predict

    def propose(*arguments, interrupt_after=None):
        calls = []

        def counted(self, prepared):
            if len(calls) == interrupt_after:
                raise KeyboardInterrupt
            calls.append(None)
            return predict(self, prepared)

        monkeypatch.setattr(Proposer, "predict", counted)
        model = ["--model", model_files[0], "--checkpoint", model_files[1]]
        return main(list(map(str, ["propose", "-o", out, *model, *arguments]))), len(calls)

    return propose


def records(out):
    return json.loads((out / "proposals.json").read_text())


def test_every_image_gets_its_own_records_and_picture(propose, photos, out):
    assert propose(photos) == (0, 5)
    best = records(out)[::4]
    assert [(item["file_name"], item["bbox"][0] - 10) for item in best] == [
        (name, shift) for shift, name in enumerate(NAMES)
    ]
    assert len({item["image_id"] for item in best}) == 5
    written = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    stored = {name for name in written if name.startswith(".sampfx/proposals/")}
    assert len(stored) == 5
    assert written - stored - {".sampfx/lock"} == {
        ".sampfx/0.jsonl",
        "proposals.json",
        *(f"overlays/{name}.jpg" for name in NAMES),
    }


def test_own_pictures_are_not_taken_for_input(propose, photos):
    assert [propose(photos, "-o", photos) for _ in range(2)] == [(0, 5), (0, 0)]
    assert len(records(photos)) == 20


def test_bad_file_is_named_and_the_rest_kept(propose, photos, out, capsys):
    (photos / "a.png").write_bytes((photos / "a.png").read_bytes()[:100])
    assert propose(photos, "--no-pictures") == (2, 4)
    assert "a.png: image file is truncated" in capsys.readouterr().err
    kept = records(out)
    assert len(kept) == 16 and not (out / "overlays").exists()
    assert propose(photos / "a.png") == (2, 0) and records(out) == kept
    (photos / "a.png").unlink()
    assert propose(photos, "--no-pictures") == (0, 0) and records(out) == kept


def test_interrupted_run_goes_on_to_the_same_result(propose, photos, out):
    assert propose(photos, interrupt_after=3) == (130, 3)
    assert not (out / "proposals.json").exists()
    assert propose(photos) == (0, 2)
    resumed = records(out)
    shutil.rmtree(out)
    assert propose(photos) == (0, 5) and records(out) == resumed


def test_full_disk_stops_the_run_and_loses_nothing(propose, photos, out, monkeypatch, capsys):
    write = ShardedRun.write

    def write_two(self, position, results):
        if results[0]["file_name"] not in NAMES[:2]:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, position, results)

    with monkeypatch.context() as patch:
        patch.setattr(ShardedRun, "write", write_two)
        assert propose(photos)[0] == 1
    assert "No space left" in capsys.readouterr().err and not (out / "proposals.json").exists()
    shutil.rmtree(out / ".sampfx/proposals")  # the shards alone must be enough
    assert propose(photos) == (0, 3)


@pytest.mark.parametrize("options", [["--top", 3], ["--no-refine"]])
def test_other_options_of_the_model_reuse_nothing(propose, photos, options):
    propose(photos, "--no-pictures", interrupt_after=3)
    assert propose(photos, "--no-pictures", *options) == (0, 5)


@pytest.mark.parametrize(
    "options",
    [["--min-score", 0.7], ["--max-overlap", 0.5], ["--objects"], ["--objects", "--top", 1]],
)
def test_another_choice_gives_what_a_new_run_would_without_the_model(propose, photos, out, options):
    propose(photos)
    first = records(out)
    assert propose(photos, *options) == (0, 0)
    assert propose(photos, *options, "-o", fresh := out.with_name("fresh")) == (0, 5)
    assert records(out) == records(fresh) != first
    assert (out / "overlays/a.png.jpg").read_bytes() == (fresh / "overlays/a.png.jpg").read_bytes()
    assert propose(photos) == (0, 0) and records(out) == first
    assert not (out / "counts.csv").exists() and not (out / "objects.csv").exists()


def test_stored_proposals_that_are_damaged_or_stale_are_replaced(propose, photos, out):
    propose(photos, "--objects")
    first, stored = records(out), out / ".sampfx/proposals"
    next(stored.iterdir()).write_text('{"size":')
    assert propose(photos, "--objects") == (0, 1) and records(out) == first
    assert propose(photos, "--no-refine") == (0, 5) and len(list(stored.iterdir())) == 5


def test_objects_are_counted_in_every_photograph(propose, photos, out):
    Image.new("RGB", (80, 60)).save(photos / "=1+1.png")
    assert propose(photos, "--objects", "--min-area", 240, "--min-score", 0.1) == (0, 6)
    rows = (out / "counts.csv").read_text().splitlines()
    assert rows == ["file_name,count", "'=1+1.png,0", *(f"{name},2" for name in NAMES)]


def test_each_class_has_a_column_of_counts(propose, photos, out, monkeypatch):
    choose, classes = Proposer._finish, ("fig", "=date", "count")

    def classified(self, *arguments):
        found = choose(self, *arguments)
        return replace(found, labels=np.array([1, 0, 0, 1]), classes=classes, threshold=0.55)

    monkeypatch.setattr(Proposer, "_finish", classified)
    monkeypatch.setattr(Proposer, "classes", classes)
    for computed in (1, 0):
        assert propose(photos / "a.png", "--objects") == (0, computed)
        assert (out / "counts.csv").read_text().splitlines() == [
            "file_name,count,count of fig,count of =date,count of count",
            "a.png,3,2,1,0",
        ]
        assert [row["class"] for row in table(out)] == ["'=date", "fig", "fig"]


def table(out):
    with (out / "objects.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_table_and_the_label_maps_agree_on_every_photograph(propose, photos, out):
    Image.new("RGB", (40, 30)).save(photos / "empty.png")
    shutil.copy(photos / "a.png", photos / "=1+1.png")
    assert propose(photos, "--objects", "--pixel-size", 0.5, "--min-score", 0.1)[0] == 0
    assert main(["export", str(out), "--format", "label-maps", "-o", str(out / "maps")]) == 0

    rows = table(out)
    assert [row["file_name"] for row in rows[::3]] == ["'=1+1.png", *NAMES]
    labels = tifffile.imread(out / "maps/c/a_masks.tif")
    for row, red in zip(rows[-3:], (255, 204, 153), strict=True):
        ys, xs = np.nonzero(labels == int(row["object"]))
        measured = [float(row[name]) for name in ("area", "centroid_x", "centroid_y", "mean_red")]
        assert measured == pytest.approx([len(xs) / 4, xs.mean() / 2, ys.mean() / 2, red], 0.01)
    assert tifffile.imread(out / "maps/empty_masks.tif").tolist() == [[0] * 40] * 30


def test_a_run_without_any_object_has_a_header_and_empty_labels(propose, photos, out, caplog):
    assert propose(photos / "b", photos / "c", "--objects", "--min-area", 4000)[0] == 0
    assert (out / "objects.csv").read_text().startswith("file_name,object,") and not table(out)
    (photos / "c/a.png").unlink()
    assert main(["export", str(out), "--format", "coco", "-o", str(out)]) == 0
    (image,) = json.loads((out / "annotations.json").read_text())["images"]
    assert (image["file_name"], image["width"]) == ("b/a.png", 80) and "left out 1" in caplog.text


@pytest.mark.parametrize("kept_shards", [1000, 1])
def test_a_new_pixel_size_holds_for_every_row_of_a_resumed_run(
    propose, photos, out, monkeypatch, kept_shards
):
    monkeypatch.setattr(sharded_run, "MAX_IMAGES_WITHOUT_SHARDS", kept_shards)
    assert propose(photos, "--objects", "--pixel-size", 3, interrupt_after=3) == (130, 3)
    assert propose(photos, "--objects") == (0, 2)
    propose(photos, "--objects", "-o", fresh := out.with_name("fresh"))
    assert table(out) == table(fresh)
    assert propose(photos, "--objects", "--pixel-size", 2) == (0, 0)
    assert [float(x["area"]) for x in table(out)] == [4 * float(x["area"]) for x in table(fresh)]
    assert len([*out.glob("shards/*.csv")]) == (5 if kept_shards == 1 else 0)


def test_colours_are_the_files_own_and_places_those_of_the_upright_image(propose, photos, out):
    grey, exif = np.zeros((80, 60), np.uint16), Image.Exif()
    grey[10:40, 20:40], exif[274] = 804, 6  # a quarter turn to the right
    Image.fromarray(grey).save(photos / "deep.png", exif=exif)
    assert propose(photos / "deep.png", "--objects", "--min-score", 0.1)[0] == 0
    (row,) = table(out)
    names = "bbox_left", "bbox_top", "bbox_right", "bbox_bottom", "mean_red", "mean_blue"
    assert [row[name] for name in names] == ["40", "20", "70", "40", "804", "804"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-area", 9], "need --objects"),
        (["--pixel-size", 2], "needs --objects"),
        (["--objects", "--pixel-size", 0], "pixel size must be a number above 0"),
        (["--objects", "--min-area", 9, "--max-area", 8], "no mask has an area from 9 to 8"),
        (["--objects", "--max-area", "nan"], "no mask has an area"),
        (["--objects", "--max-overlap", 0.3], "share no pixels"),
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(propose, photos, out, capsys, options, message):
    assert propose(photos, *options) == (2, 0) and not out.exists()
    assert message in capsys.readouterr().err


def test_other_weights_or_input_size_reuse_nothing(propose, photos, model_files):
    config, checkpoint = model_files
    propose(photos, interrupt_after=3)
    save_weights(checkpoint, {"threshold": torch.tensor([101.0])})
    assert propose(photos) == (0, 5)
    propose(photos, interrupt_after=3)
    config.write_text(config.read_text().replace("160", "80"))
    assert propose(photos) == (0, 5)


def test_changed_file_is_done_again_though_its_size_and_date_stay(propose, photos, out, scene):
    propose(photos, interrupt_after=3)
    before = (photos / "a.bmp").stat()
    Image.fromarray(np.roll(scene, 9, axis=1)).save(photos / "a.bmp")
    os.utime(photos / "a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert propose(photos) == (0, 3) and records(out)[0]["bbox"][0] == 19


def test_picture_that_another_run_drew_over_is_made_again(propose, photos, out):
    propose(photos, interrupt_after=3)
    propose(photos, "--top", 1, interrupt_after=1)
    shutil.rmtree(out / ".sampfx/proposals")
    assert propose(photos) == (0, 3)


def test_annotations_give_the_images_ids_and_sizes(propose, photos, out, capsys):
    images = [
        dict(id="x", file_name="b\\a.png", height=60, width=80),
        dict(id=0, file_name="../photos/c/a.png", height=60, width=80),
        dict(id=2, file_name="a.png", height=30, width=80),
        dict(id=3, file_name="gone.png", height=60, width=80),
    ]
    (photos.parent / "set.json").write_text(json.dumps(dict(images=images)))
    for folders in ([], [photos]):
        assert propose(*folders, "--annotations", photos.parent / "set.json") == (
            2,
            2 - 2 * len(folders),
        )
    assert [item["image_id"] for item in records(out)[::4]] == ["x", 0]
    assert (out / "overlays/c/a.png.jpg").exists()
    printed = capsys.readouterr().err
    assert "80x60, but the annotations say 80x30" in printed and "gone.png" in printed


def test_only_a_few_images_are_in_memory_at_once(propose, photos, monkeypatch):
    for copy in range(25):
        os.link(photos / "a.png", photos / f"{copy}.png")
    prepare, images, alive = Proposer.prepare, [], []

    def watched(self, rgb, path):
        images.append(weakref.ref(rgb))
        alive.append(sum(image() is not None for image in images))
        return prepare(self, rgb, path)

    monkeypatch.setattr(Proposer, "prepare", watched)
    assert propose(photos) == (0, 30) and max(alive) <= 8


def test_the_model_learns_the_path_by_which_stored_superpixels_are_found(model_files, scene):
    assert Proposer(*model_files).prepare(scene, "a.png").input["data_samples"].img_path == "a.png"


def test_what_a_killed_run_left_is_removed(propose, photos, out):
    propose(photos, interrupt_after=2)
    for target in ("proposals.json", "shards/index.json", "overlays/b/a.png.jpg"):
        with suppress(KeyboardInterrupt), atomic_file(out / target) as file:
            os.link(file.name, file.name.replace(".partial", "0.partial"))
            raise KeyboardInterrupt
    assert len(list(out.rglob("*.partial"))) == 3
    assert propose(photos) == (0, 3) and not list(out.rglob("*.partial"))


def annotate(photos, names):
    """The first object of each photograph, which `photos` has shifted by its position."""
    images = [dict(id=n, file_name=f"photos/{x}", height=60, width=80) for n, x in enumerate(names)]
    objects = []
    for n, name in enumerate(names):
        corners = np.array([20, 10, 40, 10, 40, 30, 10, 30, 10, 20, 20, 20])
        corners[::2] += NAMES.index(name)
        objects.append(dict(id=n, image_id=n, category_id=1, segmentation=[corners.tolist()]))
    categories = [dict(id=1, name="person"), dict(id=2, name="car")]
    content = dict(images=images, annotations=objects, categories=categories)
    (photos.parent / "set.json").write_text(json.dumps(content))
    return str(photos.parent / "set.json")


def test_a_run_over_a_folder_is_scored_with_its_annotations(propose, photos, out, capsys):
    propose(photos, "--no-pictures")
    capsys.readouterr()
    assert main(["evaluate", str(out), annotate(photos, NAMES[::-1]), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["AR@10"] == 1


def test_a_run_over_train_is_not_scored_as_one_over_val(propose, photos, out, capsys):
    truth = json.loads(Path(annotate(photos, ["a.png"])).read_text())
    truth["images"][0]["file_name"] = "a.png"
    (file := photos.parent / "instances_val.json").write_text(json.dumps(truth))
    for part, status in (("val", 0), ("train", 2)):
        (photos.parent / part).mkdir()
        shutil.copy(photos / "a.png", photos.parent / part)
        propose(photos.parent / part, "--overwrite")
        assert main(["evaluate", str(out), str(file)]) == status
    assert "train/a.png, but " in capsys.readouterr().err


@pytest.mark.parametrize("stop", ["interrupted", "bad file"])
def test_an_unfinished_run_is_an_error_to_its_readers(propose, photos, out, capsys, stop):
    truth, labels = annotate(photos, NAMES), photos.parent / "labels"
    if stop == "bad file":
        (photos / "c/a.png").write_bytes(b"cut")
    propose(photos, interrupt_after=3 if stop == "interrupted" else None)
    for results in (str(out), str(out / "proposals.json")):
        export = ["export", results, "--format", "coco", "-o", str(labels), "--annotations", truth]
        for command in (["evaluate", results, truth], export):
            capsys.readouterr()
            assert main(command) == 2 and "run is unfinished" in capsys.readouterr().err
    assert not labels.exists()


@pytest.mark.parametrize("kept_shards", [1000, 1])
def test_a_finished_result_is_never_hidden(propose, photos, out, monkeypatch, kept_shards):
    def counts():
        return [len(found.records) for found in read_results(out)]

    monkeypatch.setattr(sharded_run, "MAX_IMAGES_WITHOUT_SHARDS", kept_shards)
    propose(photos)
    assert next(read_results(out)).path.parent == (out / "shards" if kept_shards == 1 else out)
    whole = (out / "proposals.json").read_bytes()
    (out / "proposals.json").write_text(edited := json.dumps(records(out)[:3]))
    assert counts() == [3]
    assert propose(photos) == (2, 0) and (out / "proposals.json").read_text() == edited
    (out / "proposals.json").write_bytes(whole)
    assert propose(photos, "--top", 1, interrupt_after=2) == (130, 2)
    assert counts() == [4] * 5


def test_a_second_run_into_the_folder_is_refused(propose, photos, out, capsys):
    with OutputFolder(out, "propose", []):
        assert propose(photos) == (2, 0)
    assert "in use by another run" in capsys.readouterr().err


def test_a_rerun_leaves_no_picture_of_the_earlier_one(propose, photos, out):
    propose(photos)
    (out / "overlays/mine.jpg").write_text("the user's")
    propose(photos / "a.png", "--overwrite")
    assert sorted(os.listdir(out / "overlays")) == ["a.png.jpg", "mine.jpg"]
    assert propose(photos / "a.png") == (0, 0)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("second", ["c", "c/a.png", "a.bmp"])
@pytest.mark.parametrize("first", ["finished", "interrupted", "moved away"])
def test_a_run_over_other_photographs_loses_nothing(propose, photos, out, capsys, first, second):
    shutil.copy(photos / "a.png", photos / "b/b.png")
    propose(photos / "b", interrupt_after=1 if first == "interrupted" else None)
    if first == "moved away":
        (photos / "b").rename(photos / "done")
    before = contents(out)
    assert propose(photos / second) == (2, 0) and contents(out) == before
    assert re.search("holds results for .*b/a.png.*--overwrite", capsys.readouterr().err)


@pytest.mark.parametrize("has_notes", [True, False])
def test_a_run_over_a_part_is_refused_and_one_over_more_is_not(propose, photos, out, has_notes):
    propose(photos / "a.png", photos / "a.bmp", "--no-pictures")
    if not has_notes:  # as the first release left it
        shutil.rmtree(out / ".sampfx")
    assert propose(photos / "a.png") == (2, 0) and len(records(out)) == 8
    assert propose(photos)[0] == 0 and len(records(out)) == 20


def test_the_same_set_may_be_weeded_or_moved_and_an_emptied_folder_is_free(propose, photos, out):
    propose(photos)
    (photos / "a.bmp").unlink()
    assert propose(photos) == (0, 0) and len(records(out)) == 16
    (moved := out.with_name("moved")).mkdir()
    photos, out = photos.rename(moved / "photos"), out.rename(moved / "out")
    assert propose(photos, "-o", out)[0] == 0
    (out / "proposals.json").unlink()
    shutil.rmtree(out / "overlays")
    assert propose(photos / "b", "-o", out)[0] == 0


def test_superpixels_of_other_photographs_stay(photos, out, capsys):
    command = ["superpixels", "-o", str(out), "--method", "fh", "--count", "9"]
    assert main([*command, str(photos / "b")]) == 0
    before = contents(out)
    assert main([*command, str(photos / "c")]) == 2 and contents(out) == before
    assert main([*command, str(photos / "c"), "--overwrite"]) == 0


@pytest.mark.parametrize("name", ["0" * 32 + ".json", "film.partial", "notes.json", "index.json"])
def test_a_file_of_the_users_among_the_shards_is_kept(propose, photos, out, name):
    (out / "shards").mkdir(parents=True)
    (out / "shards" / name).write_text("[]")
    assert propose(photos)[0] == (2 if name == "index.json" else 0)
    assert contents(out / "shards") == {out / "shards" / name: b"[]"}


def test_frames_are_counted_in_the_order_of_their_numbers(propose, photos, out):
    (frames := photos / "frames").mkdir()
    for name in (names := [f"{number}.png" for number in range(1, 12)]):
        os.link(photos / "a.png", frames / name)
    propose(frames, "--objects", "--no-pictures")
    assert [row.split(",")[0] for row in (out / "counts.csv").read_text().split()[1:]] == names


def test_no_command_takes_anothers_output_for_photographs(propose, photos):
    maps = ["superpixels", str(photos), "-o", str(photos), "--method", "fh", "--no-pictures"]
    assert main([*maps, "--count", "9"]) == main([*maps, "--count", "8"]) == 0
    assert propose(photos, "-o", photos / "first") == propose(photos, "-o", photos / "b") == (0, 5)


def test_a_loop_and_a_pipe_are_named_and_the_rest_done(propose, photos, capsys):
    (photos / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(photos / "pipe.jpg")
    assert propose(photos) == (2, 5)
    printed = capsys.readouterr().err
    assert "loop.jpg: " in printed and "pipe.jpg: " in printed


@pytest.mark.parametrize(
    "allocate", [lambda: np.empty(2**60, np.uint8), lambda: torch.empty(2**60, dtype=torch.uint8)]
)
@pytest.mark.parametrize("step", ["prepare", "model", "draw"])
def test_a_photograph_too_large_for_the_memory_fails_alone(
    propose, photos, out, red_regions, monkeypatch, capsys, allocate, step
):
    steps = {"prepare": Proposer, "model": red_regions, "draw": Proposals}
    name, calls = step.replace("model", "predict"), []
    original = getattr(steps[step], name)

    def greedy(*arguments, **keywords):
        calls.append(None)
        return allocate() if len(calls) == 2 else original(*arguments, **keywords)

    monkeypatch.setattr(steps[step], name, greedy)
    assert propose(photos)[0] == 2 and len(records(out)) == 16
    assert "a.png: too large for the memory" in capsys.readouterr().err


def test_a_run_that_the_first_release_left_goes_on(propose, photos, out):
    """It made no notes, and wrote each picture's key into the picture."""
    propose(photos)
    propose(photos, "--top", 2, interrupt_after=3)
    for path, notes in Ledger(out).notes.items():
        if path.suffix == ".jpg":
            Image.open(path).copy().save(path, comment=notes[-1].key)
    shutil.rmtree(out / ".sampfx")
    assert len(list(read_results(out))) == 5
    (photos / "c/a.png").unlink()
    assert propose(photos, "--top", 2) == (0, 1) and not (out / "overlays/c").exists()


def test_a_further_file_is_owned_like_the_results(model_files, photos, out):
    def count(summary):
        yield f"{len(summary.done)} in {summary.results.name}".encode()

    run = partial(propose_files, Proposer(*model_files), sources_in([photos]), RunOptions(out))
    run(further={"counts.csv": count})
    assert (out / "counts.csv").read_text() == "5 in proposals.json"
    run()
    assert not (out / "counts.csv").exists()


def test_an_export_finds_the_photographs_of_the_run_wherever_they_are(propose, photos, tmp_path):
    out = tmp_path / "far/away/run"
    propose(photos / "b", photos / "c", "-o", out)
    assert main(["export", str(out), "--format", "yolo", "-o", str(out)]) == 0
    assert (out / "images/c/a.png").read_bytes() == (photos / "c/a.png").read_bytes()
