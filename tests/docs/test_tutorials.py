"""The tutorials, run in an empty folder. What their text concludes must hold."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sampfx import cli

from .commands import run_script
from .pages import ROOT, blocks
from .shell import commands
from .test_blocks import TUTORIALS, is_excerpt

FIRST_MASKS, COUNTING, DETECTOR, THESIS = TUTORIALS
# Appended to a command to save time: one step of each of six trainings, tested on two images.
SHORT = (
    *("--cfg-options", "train_cfg.max_iters=1"),
    *(f"{part}_dataloader.dataset.length=2" for part in ("train", "val", "test")),
)


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch, quiet_runner, shared_encodings):
    monkeypatch.chdir(tmp_path)
    for name in ("docs", "tools"):
        Path(name).symlink_to(ROOT / name)


def follow(page, capsys):
    """Do as the page says. Yield what was printed wherever it shows an output."""
    printed = ""
    for block in blocks(page):
        if block.language == "python":
            Path(re.match(r"# (\w+\.py)\n", block.text)[1]).write_text(block.text)
        elif block.language == "sh":
            for program, *words in (command.words for command in commands(block.text)):
                if program == "cat":
                    print(Path(*words).read_text())
                elif [program, words[0]] == ["python", "-c"]:
                    exec(words[1], {})
                elif program == "python":
                    run_script(words[0], words[1:])
                else:
                    assert program == "sampfx"
                    assert cli.main([*words, *SHORT] if "--seeds" in words else words) == 0
            printed = capsys.readouterr().out
        else:
            assert block.language == "text"
            is_excerpt(block.text, printed)
            yield printed


def metrics(printed):
    return {name: float(value) for name, value in re.findall(r"\w/(\S+): (\d\.\d+)", printed)}


def keep_first_images(file, count):
    content = json.loads(file.read_text())
    content["images"] = content["images"][:count]
    content["annotations"] = [item for item in content["annotations"] if item["image_id"] <= count]
    file.write_text(json.dumps(content))


def rows(file):
    return list(csv.DictReader(Path(file).read_text().splitlines()))


def test_the_first_masks_cut_out_the_astronaut(capsys):
    _, printed = follow(FIRST_MASKS, capsys)

    count, face = (int(re.search(rf"{word}: (\d+)", printed)[1]) for word in ("Objects", "face"))
    assert 4 <= count == len(rows("first/objects.csv")) <= 12 and 7000 < face < 12000
    assert len(json.loads(Path("candidates/proposals.json").read_text())) == 100
    alpha = np.asarray(Image.open("cutout.png"))[..., 3]
    assert alpha[120, 225] == alpha[330, 150] == 255 and not alpha[:300, 380:].any()


def test_two_rounds_of_adapting_count_and_measure_the_coins(capsys):
    drawn, *_ = follow(COUNTING, capsys)

    assert drawn == blocks(COUNTING)[1].text
    assert min(int(row["count"]) for row in rows("everything/counts.csv")) > 50
    for folder in ("counted", "measured"):
        counts = [row["count"] for row in rows(f"{folder}/counts.csv")]
        assert counts == re.findall(r"(\d+) coins\n", drawn)
    truth = json.loads(Path("coins/second.json").read_text())["annotations"]
    found = [row for row in rows("measured/objects.csv") if row["file_name"] in ("3.png", "4.png")]
    gold = sum(float(row["area"]) for row in found if row["class"] == "gold")
    assert gold == pytest.approx(sum(x["area"] for x in truth if x["category_id"] == 1) / 4, 0.05)


def test_sampfx_gives_a_detector_masks_and_tighter_boxes(capsys):
    outputs = follow(DETECTOR, capsys)
    assert next(outputs) == blocks(DETECTOR)[1].text
    keep_first_images(Path("data/shapes/test.json"), 3)

    plain, with_masks, with_proposals = map(metrics, outputs)

    assert plain["bbox_mAP_50"] > 0.8
    assert with_masks["bbox_mAP"] == plain["bbox_mAP"] < 0.8 < with_masks["segm_mAP"]
    assert with_proposals["bbox_mAP"] > plain["bbox_mAP"]
    assert len(list(Path("work_dirs").glob("*/*/pictures/test_2.png"))) == 3


def test_the_thesis_system_learns_and_its_refinement_helps(capsys):
    trained, explained, refinement, methods = follow(THESIS, capsys)

    assert metrics(trained)["AR@100"] > 0.8
    assert all(Image.open(name).width > 1000 for name in explained.splitlines()[-2:])
    lower_bounds = [float(low) for low in re.findall(r"\[([-+]\S+),", refinement)]
    assert len(lower_bounds) == 2 and min(lower_bounds) > 0.1
    assert len(list(Path("work_dirs/ablations/trainings").glob("*/final.pth"))) == 6
    assert methods.count("images and 3 seeds") == 4
