"""Every command gives the same for a tidy data set and for its untidy twin."""

import json
import pickle
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sampfx
from sampfx.cli import main
from sampfx.io.images.label_maps import read_label_maps


@pytest.fixture
def run(tmp_path, capsys, small_proposer, small_refiner):
    """Run a command, written with the fields of a `Folder`. Returns its output and what it said."""

    def run(command, folder, status=0):
        out = tmp_path / f"out-{folder.root.name}"
        words = {"PHOTOS": [folder.photos], "TRUTH": [folder.truth], "RESULTS": [folder.results]}
        words |= {"OUT": [out], "OUT.py": [out / "tuned.py"]}
        for name, option, files in [
            ("MODEL", "--model", small_proposer),
            ("REFINER", "--config", small_refiner),
        ]:
            words[name] = [option, files["config"], "--checkpoint", files["checkpoint"]]
        arguments = [str(item) for word in command.split() for item in words.get(word, [word])]
        assert main(arguments) == status
        return out, capsys.readouterr()

    return run


def masks_by_position(records, folder):
    return [(folder.ids.index(r["image_id"]), r["score"], r["segmentation"]) for r in records]


def proposals(out, printed, folder):
    return masks_by_position(json.loads((out / "proposals.json").read_text()), folder)


def exported(out, printed, folder):
    content = json.loads((out / "annotations.json").read_text())
    return masks_by_position(content["annotations"], folder)


def pickled(out, printed, folder):
    found = pickle.loads((out / "proposals.pkl").read_bytes())
    return [item["bboxes"].tolist() for item in found.values()]


def tables(out, printed, folder):
    named = "objects", "counts_by_image"  # these hold file names
    return {path.name: path.read_text() for path in out.glob("*.csv") if path.stem not in named}


def each_image(suffix, read):
    def outputs(out, printed, folder):
        files = {unicodedata.normalize("NFC", str(path)): path for path in out.rglob("*")}
        return [read(files[str(out / (name + suffix))]) for name in folder.names]

    return outputs


def text(out, printed, folder):
    return printed.out


COMMANDS = {
    "propose PHOTOS --annotations TRUTH -o OUT --top 3 MODEL": proposals,
    "refine RESULTS --annotations TRUTH -o OUT REFINER": proposals,
    "refine TRUTH -o OUT REFINER": proposals,
    "evaluate RESULTS TRUTH --boundaries --suggest --seen thing --json": text,
    "analyze RESULTS --annotations TRUTH -o OUT --budgets 1 50 2000": tables,
    "explain PHOTOS -o OUT MODEL": each_image(".attention.jpg", Path.read_bytes),
    "windows TRUTH --json MODEL": text,
    "export RESULTS --annotations TRUTH --format coco -o OUT": exported,
    "export RESULTS --annotations TRUTH --format mmdet -o OUT": pickled,
    "inspect TRUTH": text,
    "superpixels PHOTOS -o OUT --method fh --count 20": each_image(".png", Path.read_bytes),
    "superpixels PHOTOS --annotations TRUTH -o OUT --method fh --count 20 --json": text,
    "tune PHOTOS --annotations TRUTH -o OUT.py --method fh --counts 20 --search sigma=0,1": text,
}


@pytest.mark.parametrize("command", COMMANDS)
def test_untidy_files_give_what_tidy_ones_do(run, twins, command):
    tidy, untidy = (COMMANDS[command](*run(command, folder), folder) for folder in twins)
    assert tidy and untidy == tidy


@pytest.mark.parametrize("command", [c for c in COMMANDS if "TRUTH" in c])
def test_the_habits_of_labelling_tools_change_nothing(run, twins, tmp_path, command):
    """CVAT's crowd flags, Roboflow's areas, and Label Studio's image without a size."""
    plain, tools = (
        replace(twins[0], root=shutil.copytree(twins[0].root, tmp_path / name)) for name in "ab"
    )
    truth, results = (json.loads(Path(path).read_text()) for path in (plain.truth, plain.results))
    truth["annotations"].pop()  # the true crowd
    results.append({"image_id": 6, "score": 0.5, "segmentation": [[4, 6, 30, 6, 30, 36, 4, 36]]})
    Path(plain.truth).write_text(json.dumps(truth))
    truth["images"][5] |= {"height": None, "width": None}
    for item in truth["annotations"]:
        item |= {"iscrowd": 1, "area": item["bbox"][2] * item["bbox"][3]}
    Path(tools.truth).write_text(json.dumps(truth))
    for folder in (plain, tools):
        Path(folder.results).write_text(json.dumps(results))

    expected, switch = COMMANDS[command](*run(command, plain), plain), ""
    if not command.startswith(("propose", "refine RESULTS", "export")):  # these read no objects
        assert "--crowds-as" in run(command, tools, status=2)[1].err
        switch = " --crowds-as objects"
    assert expected and COMMANDS[command](*run(command + switch, tools), tools) == expected


@pytest.mark.parametrize("command", [c for c in COMMANDS if c.startswith(("windows", "tune"))])
def test_photographs_that_cannot_be_used_are_named_and_the_others_count(
    run, twins, tmp_path, command
):
    folder = replace(twins[0], root=shutil.copytree(twins[0].root, tmp_path / "copy"))
    cut = Path(folder.photos, "1.png")
    cut.write_bytes(cut.read_bytes()[:500])
    Image.new("RGB", (48, 64)).save(Path(folder.photos, "2.png"))
    out, printed = run(command, folder, status=2)
    assert "1.png: " in printed.err and "2.png: the upright image is 48x64" in printed.err

    truth = json.loads(Path(folder.truth).read_text())
    truth["images"] = [image for image in truth["images"] if image["id"] not in (2, 3)]
    Path(folder.truth).write_text(json.dumps(truth))
    shutil.rmtree(out, ignore_errors=True)
    assert printed.out == run(f"{command} --crowds-as crowds", folder)[1].out


def test_an_empty_list_of_results_is_exported(run, twins, tmp_path):
    folder = replace(twins[0], root=shutil.copytree(twins[0].root, tmp_path / "copy"))
    Path(folder.results).write_text("[]")
    out, _ = run("export RESULTS --annotations TRUTH --format yolo -o OUT", folder)
    assert [path.read_text() for path in (out / "labels").iterdir()] == [""] * 6


def test_polygons_are_exported_at_their_photographs_size_without_annotations(run, twins, tmp_path):
    folder = replace(twins[0], root=shutil.copytree(twins[0].root, tmp_path / "copy"))
    outline = [[60, 40, 70, 40, 70, 50, 60, 50]]
    record = {"image_id": 1, "file_name": "0.png", "score": 1, "segmentation": outline}
    Path(folder.results).write_text(json.dumps([record]))
    assert pickled(*run("export RESULTS --format mmdet -o OUT", folder), folder) == [
        [[60, 40, 64, 48]]
    ]


@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 4000)])
def test_a_flat_dot_or_strip_goes_through_every_command(run, twins, tmp_path, height, width):
    folder = replace(twins[0], root=tmp_path / "odd")
    Path(folder.photos).mkdir(parents=True)
    Image.new("RGB", (width, height), "red").save(Path(folder.photos, "0.png"))
    image = {"id": 1, "file_name": "0.png", "height": height, "width": width}
    whole = {
        "image_id": 1,
        "score": 1,
        "segmentation": [[0, 0, width, 0, width, height, 0, height]],
    }
    Path(folder.truth).write_text(json.dumps({"images": [image], "annotations": [whole]}))
    Path(folder.results).write_text(json.dumps([whole]))

    said = {}
    for command in list(COMMANDS)[:-1]:  # tuning needs a boundary, and says so
        command += " --overwrite" * command.startswith("refine")  # the proposals in that folder
        out, said[command.split()[0]] = run(command.replace("--seen thing", ""), folder)

    assert json.loads(said["evaluate"].out)["AR@10"] == 1
    (labels,) = read_label_maps(out / "0.png.png")
    assert labels.shape == (height, width) and labels.max() + 1 == min(20, height * width)


def test_the_functions_take_every_kind_of_array(twins, small_refiner):
    rgb = np.asarray(Image.open(Path(twins[0].photos, "2.png")))  # read-only
    masks = rgb[None, ..., 0] > 100
    expected = sampfx.refine(rgb.copy(), masks, **small_refiner)
    for image in (rgb, np.asfortranarray(rgb / 255), rgb.astype(np.uint16) * 257):
        np.testing.assert_array_equal(sampfx.refine(image, masks, **small_refiner), expected)
    with pytest.raises(sampfx.InputError, match=r"\(3, 48, 64\)"):
        sampfx.refine(rgb.transpose(2, 0, 1), masks, **small_refiner)
