import json
import os
import shutil

import pytest
from mmengine import Config

from sampfx.cli import main
from sampfx.io.annotations import read_annotations

NARROW = """
model = dict(
    backbone=dict(depth=18, base_channels=4, stem_channels=4, init_cfg=None),
    neck=dict(in_channels=[4, 8, 16], channels=4),
    window_head=dict(channels=2, objectness_widths=(8, 8), mask_width=8, loss_size=40),
    refinement_head=dict(channels=4, hidden=[4]),
    superpixels=dict(counts=[20] * 8),
    test_cfg=dict(windows=10, max_per_img=5),
)
_base_.train_dataloader.dataset.pipeline[-1].counts = [20] * 8
_base_.train_dataloader.dataset.pipeline[2].scale = (96, 96)
for loader in (_base_.val_dataloader, _base_.test_dataloader):
    loader.dataset.pipeline[1].scale = (96, 96)
default_hooks = dict(level_check=dict(images=1))
"""
SHORT = """
train_dataloader = val_dataloader = test_dataloader = dict(num_workers=0)
train_cfg = dict(max_epochs=1)
log_level = "ERROR"
"""
REFINED = "superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_lvis.py"


@pytest.fixture
def root(tmp_path, write_official_files, monkeypatch):
    monkeypatch.setenv("SAMPFX_COCO_ROOT", str(tmp_path / "coco"))
    return write_official_files(tmp_path / "coco")


def protocol(root, *options):
    return main(["protocol", str(root), "--size", "2", *options])


def sets_in(root):
    files = (root / "annotations/thesis").glob("*.json")
    return {file.stem: read_annotations(file).images for file in files}


@pytest.mark.parametrize("year", [2014, 2017])
def test_no_photograph_serves_two_purposes(tmp_path, write_official_files, year, capsys):
    assert protocol(write_official_files(tmp_path, year)) == 0

    sets = sets_in(tmp_path)
    assert {name: [image.id for image in images] for name, images in sets.items()} == {
        "coco_test": [2, 4],
        "lvis_test": [1, 3],
        "lvis_val": [11, 12],  # and not 5, which COCO trains on
        "coco_val": [6, 10],
        "coco_train": [5, 7, 8, 9],
        "lvis_train": [7, 8, 9],
    }
    for image in (image for images in sets.values() for image in images):
        assert (tmp_path / image.file_name).is_file() and str(year) in image.file_name
        assert [item.id for item in image.objects] == [image.id]
    assert "coco_train.json|4|4|2|" in capsys.readouterr().out.replace(" ", "")


def test_written_sets_stay_unless_asked_and_lvis_training_file_is_optional(root, capsys):
    assert protocol(root) == 0
    (root / "annotations/lvis_v1_train.json").unlink()
    assert protocol(root) == 2 and "--overwrite" in capsys.readouterr().err
    assert protocol(root, "--overwrite") == 0
    assert len(sets_in(root)) == 5


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda root: (root / "annotations/lvis_v1_val.json").unlink(), [], "lacks lvis_v1_val"),
        (lambda root: shutil.rmtree(root / "val2014"), [], "6 photographs, such as that of id 2"),
        (lambda root: (root / "annotations/lvis_v1_val.json").write_text("{}"), [], "`images`"),
        (lambda root: os.truncate(root / "annotations/lvis_v1_val.json", 99), [], "truncated"),
        (lambda root: None, ["--size", "3"], "photographs for lvis_val, not 3"),
        (lambda root: None, ["--size", "0"], "at least one"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(root, capsys, spoil, options, message):
    spoil(root)
    assert protocol(root, *options) == 2
    assert message in capsys.readouterr().err and not sets_in(root)


@pytest.mark.parametrize(
    ("base", "changes", "metric"),
    [(REFINED, NARROW, "proposals/BR"), ("deepfh/deepfh_8e_lvis.py", "", "superpixels/BR")],
    ids=["refined", "deepfh"],
)
def test_a_config_of_the_papers_trains_and_tests_on_the_sets(
    root, tmp_path, run_tool, quiet_runner, base, changes, metric
):
    assert protocol(root) == 0
    config = tmp_path / "short.py"
    config.write_text(f'_base_ = "sampfx::{base}"\n{changes}{SHORT}')

    run_tool("train.py", config, "--work-dir", tmp_path / "train")
    run_tool("test.py", config, tmp_path / "train/epoch_1.pth", "--work-dir", tmp_path / "test")

    assert metric in json.loads(next(tmp_path.glob("test/2*/2*.json")).read_text())


def test_the_papers_configs_are_for_gpus_and_watch_no_test_set(repo_root):
    rows = "4_1/1_128", "4_5/1_16-192", "5_9/1_fh", "5_10/5_nms"
    patterns = "*attentionmask/*r34_fh_15e_????.py", "attentionmask/*r50_8-128_17e_????.py"
    patterns += "deepfh/deepfh_8e_lvis.py", "apples/*8-128*.py", "instruments/att*.py"
    for pattern in (*patterns, "logos/att*.py", *(f"ablations/table{row}.py" for row in rows)):
        assert (paths := [*(repo_root / "configs").glob(pattern)]), pattern
        for config in map(Config.fromfile, paths):
            loaders = config.train_dataloader, config.val_dataloader, config.test_dataloader
            sets = {repr([x.dataset.get(k) for k in ("ann_file", "split")]) for x in loaders}
            assert len(sets) == 3 and "2017" not in repr(sets), config.filename
            assert loaders[0].batch_size > 1 and loaders[0].num_workers > 1
            assert {"enable", "base_batch_size"} <= config.auto_scale_lr.keys()
            assert config.optim_wrapper.type == "BFloat16OptimWrapper"


@pytest.mark.parametrize("pattern", ["attentionmask", "superpixel_*", "deepfh", "own_data"])
def test_a_family_has_a_variant_for_one_core(repo_root, pattern):
    (path,) = (repo_root / "configs").glob(f"{pattern}/*_one-core.py")
    config = Config.fromfile(path)
    assert config.train_dataloader.batch_size == 1
    assert not any(config[f"{x}_dataloader"].num_workers for x in ("train", "val", "test"))
