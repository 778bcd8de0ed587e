import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.runner import IterBasedTrainLoop, Runner

from sampfx.apis.ablation import ablate
from sampfx.apis.ablation.plan import plan_rows
from sampfx.apis.ablation.runs import train
from sampfx.apis.shipped_models import ShippedModel
from sampfx.cli import main
from sampfx.errors import InputError

TINY = """
_base_ = "{root}/configs/quick/superpixel-attentionmask_shapes.py"
model = dict(test_cfg=dict(windows=30, max_per_img=30, keep_superpixels=True))
train_dataloader = dict(batch_size=1, dataset=dict(length=4))
test_dataloader = dict(dataset=dict(length=3))
val_dataloader = val_evaluator = val_cfg = None
train_cfg = dict(max_iters=3)
default_hooks = dict(checkpoint=dict(interval=1))
log_level = "ERROR"
"""


@pytest.fixture
def write(tmp_path, repo_root, quiet_runner):
    """Write a config over a tiny one."""
    (tmp_path / "_tiny.py").write_text(TINY.format(root=repo_root))

    def write(name, text=""):
        (tmp_path / f"{name}.py").write_text(f'_base_ = "./_tiny.py"\n{text}\n')
        return tmp_path / f"{name}.py"

    return write


@pytest.fixture
def calls(monkeypatch):
    """What the runners were asked to do."""
    calls = []
    for name in ("train", "test"):
        real = getattr(Runner, name)
        monkeypatch.setattr(Runner, name, lambda it, n=name, r=real: (calls.append(n), r(it))[1])
    return calls


def test_rows_share_a_training_and_a_second_call_runs_nothing(write, calls, tmp_path, capsys):
    base = write("=base", 'published = {"AIoU": 0.766}')
    out, grid = tmp_path / "out", "model.test_cfg.max_per_img=30,1"
    command = ["ablate", str(base), "-o", str(out), "--grid", grid]

    assert main(command) == 0
    printed = capsys.readouterr().out
    assert calls == ["train", "test", "test"]
    assert main(command) == 0
    assert capsys.readouterr().out == printed and len(calls) == 3

    assert printed.startswith("| Metric") and printed.count("0.766 ") == 2
    lines = list(csv.DictReader((out / "table.csv").open()))
    many, one = (line for line in lines if line["figure"] == "AVGIoU")
    assert one["row"] == "'=base model.test_cfg.max_per_img=1" and many["gain"] == ""
    assert float(one["gain"]) == pytest.approx(float(one["value"]) - float(many["value"]), abs=1e-6)
    assert float(one["gain_low"]) <= float(one["gain"]) <= float(one["gain_high"]) <= 0
    assert float(one["gain"]) < 0
    assert all(float(line["value"]) > 0.8 for line in lines if line["figure"] == "AIoU")

    next(out.glob("tests/*/figures.json")).write_text("{")
    assert main(command) == 2
    assert "figures.json is damaged" in capsys.readouterr().err
    next(out.glob("tests/*/figures.json")).write_text('{"version": 2}')
    assert main(command) == 2
    assert "figures.json has format version 2" in capsys.readouterr().err


WITH_AP = """
model = dict(test_cfg=dict(windows=10, max_per_img=10))
train_cfg = dict(max_iters=1)
test_dataloader = dict(dataset=dict(length=2))
test_evaluator = [dict(type="ProposalMetric"), dict(type="CocoMetric", metric="segm")]
"""


def read_table(file, figure):
    with file.open() as stream:
        return [line for line in csv.DictReader(stream) if line["figure"] == figure]


def test_seeds_give_means_of_every_metric_for_a_grid_of_lists(write, calls, tmp_path, capsys):
    out, grid = tmp_path / "out", "model.superpixels.counts=[40,30,20],[200,150,100]"
    command = ["ablate", str(write("a", WITH_AP)), "-o", str(out), "--grid", grid]

    assert main(command) == 0
    (ap, _), (once, _) = (read_table(out / "table.csv", x) for x in ("coco/segm_mAP", "AIoU"))
    assert (ap["low"], ap["covers"], once["covers"]) == ("", "", "images")
    assert main([*command, "--seeds", "2"]) == 0

    assert calls == ["train", "test"] * 4  # the first seed's runs are kept
    printed = capsys.readouterr().out
    assert "images and 2 seeds" in printed and "coco/segm_mAP " in printed
    assert "counts=[200, 150, 100]" in printed
    for figure, covers in (("coco/segm_mAP", "seeds"), ("box_AR@10", "images and seeds")):
        runs = read_table(out / "seeds.csv", figure)
        assert [run["seed"] for run in runs] == ["0", "1"] * 2
        means = np.reshape([float(run["value"]) for run in runs], (2, 2)).mean(1)
        lines = read_table(out / "table.csv", figure)
        assert [float(line["value"]) for line in lines] == pytest.approx(means, abs=1e-5)
        assert float(lines[1]["gain"]) == pytest.approx(means[1] - means[0], abs=1e-5)
        assert lines[1]["covers"] == covers and lines[1]["gain_low"]
    assert len({run["checkpoint"] for run in runs}) == 4 and runs[0]["value"] != runs[1]["value"]


def test_a_config_needs_no_proposal_metric(write, tmp_path):
    config = write("a", WITH_AP + "test_evaluator = test_evaluator[1]")
    grid = {"model.test_cfg.max_per_img": [10, 1]}

    lines = ablate([config], tmp_path / "out", grid).lines

    many, one = (line for line in lines if line.figure == "coco/segm_mAP")
    assert one.gain == one.value - many.value and one.results is one.gain_low is None
    assert all(line.value >= 0 for line in lines)  # no size without objects


def test_metrics_that_an_earlier_version_stored_still_open(write, calls, tmp_path):
    (row,) = plan_rows([write("a", WITH_AP)], tmp_path)
    stored = {"names": ["AR@10"], "image_ids": [0, 1], "sums": [[1], [0]], "counts": [[1], [3]]}
    row.folder.mkdir(parents=True)
    (row.folder / "figures.json").write_text(json.dumps({"version": 1, **stored}))

    (line,) = ablate([tmp_path / "a.py"], tmp_path).lines

    assert line[1:5] == ("AR@10", 0.25, 0, 1) and not calls


def test_each_seed_also_trains_again_what_is_trained_first(write, tmp_path):
    second = write("second", f'trained_first = {{"load_from": "{write("first")}"}}')
    rows = plan_rows([second], tmp_path, options={"randomness.seed": 5}, seeds=2)
    assert [row.seed for row in rows] == [5, 6]
    assert [row.training.after[0].config.randomness.seed for row in rows] == [0, 1]


def test_given_weights_are_tested_without_training_and_the_results_stay(
    quiet_runner, calls, small_proposer, tmp_path, monkeypatch, capsys
):
    config, weights = tmp_path / "small.py", Path(small_proposer["checkpoint"])
    config.write_text(
        f"_base_ = {small_proposer['config']!r}\ntest_dataloader = dict(dataset=dict(length=2))"
    )
    shipped = [ShippedModel("small", config, weights, [], set())]
    for module in ("ablation.plan", "shipped_models"):
        monkeypatch.setattr(f"sampfx.apis.{module}.shipped_models", lambda: shipped)
    options = ["-o", str(tmp_path / "out"), "--grid", "model.test_cfg.max_per_img=3,1"]

    assert main(["ablate", "small", *options]) == 0
    printed = capsys.readouterr().out
    assert main(["ablate", str(config), "--checkpoint", str(weights), *options]) == 0
    assert calls == ["test", "test"]

    lines = csv.DictReader((tmp_path / "out/table.csv").open())
    results = {line["row"]: line["results"] for line in lines}
    assert all(f"Results of {row}: {file}" in printed for row, file in results.items())
    assert [len(json.loads(Path(file).read_text())) for file in results.values()] == [6, 2]


def test_rows_with_given_weights_follow_their_content_and_refuse_training_fields(write, tmp_path):
    def folder(content, **options):
        (tmp_path / "w.pth").write_text(content)
        return plan_rows([write("a")], tmp_path, {}, options, tmp_path / "w.pth")[0].folder

    assert folder("one") == folder("one") != folder("other")
    with pytest.raises(InputError, match="nothing is trained, so `optim_wrapper.optimizer.lr`"):
        folder("one", **{"optim_wrapper.optimizer.lr": 1})
    with pytest.raises(InputError, match="absent.pth: no such"):
        plan_rows([write("a")], tmp_path, checkpoint="absent.pth")
    assert ablate([write("a")], tmp_path, checkpoint=tmp_path / "w.pth").failures[0].count("w.pth")


def test_an_interrupted_training_goes_on_from_its_last_checkpoint(write, tmp_path, monkeypatch):
    steps, real = [], IterBasedTrainLoop.run_iter

    def run_iter(loop, batch):
        steps.append(loop.iter)
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt
        real(loop, batch)

    monkeypatch.setattr(IterBasedTrainLoop, "run_iter", run_iter)
    command = ["ablate", str(write("a")), "-o", str(tmp_path / "out")]

    assert main(command) == 130
    assert not list(tmp_path.glob("out/trainings/*/final.pth"))
    assert main(command) == 0
    assert steps == [0, 1, 2, 2]


@pytest.mark.skipif(torch.__version__ < "2.6", reason="needs torch 2.6")
def test_a_training_starts_from_the_one_that_it_names(write, tmp_path):
    first = write("first", "randomness = dict(seed=5)")
    second = f'model = dict(refinement_only=True)\ntrained_first = {{"load_from": "{first}"}}'
    (row,) = plan_rows([write("second", second)], tmp_path / "out")

    train(row.training)

    before, after = (
        torch.load(item.checkpoint, weights_only=True)["state_dict"]
        for item in (*row.training.after, row.training)
    )
    changed = {name.split(".")[0] for name in after if not torch.equal(before[name], after[name])}
    assert changed == {"refinement_head"}


def test_a_row_that_cannot_run_is_named_and_the_others_are_printed(write, tmp_path, capsys):
    write("a")
    write("b", "model = dict(neck=dict(width=3))")

    assert main(["ablate", str(tmp_path), "-o", str(tmp_path / "out")]) == 2

    captured = capsys.readouterr()
    assert "| a " in captured.out and "| b " not in captured.out
    assert captured.err.splitlines()[-1].startswith("sampfx: error: b: ")
    assert "'width'" in captured.err


def test_a_run_is_not_reused_after_its_settings_or_files_changed(write, tmp_path):
    def folders(**options):
        (row,) = plan_rows([config], tmp_path, options=options)
        return row.training.folder, row.folder

    config = write("a", f'test_evaluator = dict(ann_file="{tmp_path}/truth.json")')
    (tmp_path / "truth.json").write_text("[]")
    training, test = folders()
    assert folders(log_level="INFO") == (training, test)
    assert not {training, test} & set(folders(**{"optim_wrapper.optimizer.lr": 1}))

    (tmp_path / "truth.json").write_text(json.dumps([1]))
    assert folders()[0] == training and folders()[1] != test


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {"modle.levels": [8]}, "`modle` is not a dict"),
        ("", {"steps": 5}, "does not read `steps`"),
        ("1 / 0", {}, "a.py: ZeroDivisionError"),
        ("test_evaluator = None", {}, "has no `test_evaluator`"),
        ('trained_first = {"load_from": "{{fileDirname}}/a.py"}', {}, "leads back"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(write, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        plan_rows([write("a", text)], tmp_path, options=options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "absent.py: no such config"),
        (["a.py", "--grid", "levels"], "FIELD=VALUE"),
        (["a.py", "--grid", "model.levels=[8],[16"], "balanced brackets"),
        (["a.py", "--seeds", "0"], "at least one seed"),
        (["sampfx-fast", "--seeds", "3"], "nothing is trained"),
    ],
)
def test_a_wrong_argument_is_one_line(capsys, arguments, message):
    assert main(["ablate", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
