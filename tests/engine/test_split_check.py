import shutil

import pytest
from mmengine import Config
from mmengine.runner import Runner

from sampfx.engine.split_check import shared_photographs
from sampfx.errors import InputError

CONFIG = """
_base_ = "sampfx::quick/attentionmask_shapes.py"
def files(name, folder, pipeline):
    paths = dict(data_root="{root}", ann_file=f"annotations/{{name}}.json")
    return dict(type="ProposalDataset", data_prefix=dict(img=folder), pipeline=pipeline, **paths)
training = files("instances_train2014", "train2014", _base_.train_dataloader.dataset.pipeline)
repeated = dict(_delete_=True, type="RepeatDataset", times=2, dataset=training)
train_dataloader = dict(dataset=repeated)
val_dataloader = dict(dataset=dict(files(*{val}, [_base_.load, _base_.pack]), _delete_=True))
test_dataloader = dict(dataset=dict(files(*{test}, [_base_.load, _base_.pack]), _delete_=True))
model = dict(test_cfg=dict(windows=5, max_per_img=5))
train_cfg = dict(max_iters=1)
default_hooks = dict(level_check=dict(images=1, stop_below=0))
work_dir = "{root}/run"
log_level = "WARNING"
"""
APART, OVERLAPPING = ("instances_val2014", "val2014"), ("lvis_v1_val", "")


@pytest.fixture
def config_with(tmp_path, write_official_files, quiet_runner):
    """It trains on COCO 2014, whose photographs LVIS names as in 2017."""
    for year in (2014, 2017):
        write_official_files(tmp_path, year)

    def write(val, test):
        (tmp_path / "mine.py").write_text(CONFIG.format(root=tmp_path, val=val, test=test))
        return tmp_path / "mine.py"

    return write


def test_mmdets_scripts_refuse_a_test_set_that_is_trained_on(config_with, run_tool, tmp_path):
    config, message = config_with(APART, OVERLAPPING), "3 of the 5 test photographs"
    with pytest.raises(InputError, match=message):
        run_tool("train.py", config)

    run_tool("train.py", config, "--cfg-options", "default_hooks.split_check.enable=False")
    with pytest.raises(InputError, match=message):
        run_tool("test.py", config, tmp_path / "run/iter_1.pth")

    (tmp_path / "annotations/instances_train2014.json").unlink()
    run_tool("test.py", config, tmp_path / "run/iter_1.pth")


def test_a_validation_set_that_is_trained_on_is_refused(config_with, run_tool):
    with pytest.raises(InputError, match="3 of the 5 validation photographs"):
        run_tool("train.py", config_with(OVERLAPPING, APART))


def test_a_schedule_that_watches_the_test_set_gets_a_warning(config_with, capsys):
    config = Config.fromfile(config_with(APART, APART))
    config.param_scheduler = {"type": "ReduceOnPlateauLR", "monitor": "proposals/AR@100"}
    config.experiment_name = "watching"
    Runner.from_cfg(config).train()
    assert "has 6 of the 6 test photographs" in capsys.readouterr().out


def test_copies_and_links_are_shared_and_mere_namesakes_are_not(tmp_path):
    for name, content in {"a/1.jpg": "one", "a/2.jpg": "two", "b/2.jpg": "TWO"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    shutil.copy(tmp_path / "a/1.jpg", tmp_path / "b")
    (tmp_path / "b/link.jpg").symlink_to(tmp_path / "a/2.jpg")
    known, files = ([*map(str, sorted(tmp_path.glob(f"{x}/*"))), "generated.png"] for x in "ab")

    assert shared_photographs(known, files) == [files[0], files[2]]
