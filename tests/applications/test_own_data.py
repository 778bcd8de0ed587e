import re

import pytest
from mmengine import Config

from sampfx.errors import InputError

BASE = "sampfx::own_data/sampfx-tiny_finetune.py"


@pytest.fixture
def own_config(repo_root, boxed_discs):
    """Copy the config and set its values."""

    def copy(**values):
        text = (repo_root / "configs/own_data/sampfx-tiny_finetune.py").read_text()
        paths = {"ann_file": str(boxed_discs / "train.json"), "images": str(boxed_discs / "images")}
        for name, value in (paths | values).items():
            text = re.sub(rf"(?m)^{name} = .*", f"{name} = {value!r}", text)
        (boxed_discs / "mine.py").write_text(text)
        return boxed_discs / "mine.py"

    return copy


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ({"shapes": "boxes"}, "AttentionMask"),
        ({"tile": 64}, "TiledDetector"),
    ],
)
def test_a_copy_of_the_config_trains_every_head(own_config, small_runner, values, kind):
    runner = small_runner(own_config(**values))
    model = runner.train()
    assert type(model).__name__ == kind and all(p.requires_grad for p in model.parameters())
    assert len(runner.train_dataloader.dataset) == 3 and len(runner.test_dataloader.dataset) == 1
    assert "proposals/box_AR@10" in runner.test()


@pytest.mark.parametrize(
    "values", [{"shapes": "boxes", "steps": 7}, {"tile": 64, "input_size": 512}]
)
def test_inheriting_from_the_config_equals_copying_it(own_config, boxed_discs, values):
    copied = Config.fromfile(own_config(**values))
    paths = f"ann_file = {copied.ann_file!r}\nimages = {copied.images!r}\nsteps = 1"
    (boxed_discs / "child.py").write_text(f'_base_ = "{BASE}"\n{paths}')
    lines = (f"{name} = {value!r}" for name, value in ({"steps": 400} | values).items())
    (boxed_discs / "grandchild.py").write_text("\n".join(['_base_ = "./child.py"', *lines]))

    inherited = Config.fromfile(boxed_discs / "grandchild.py")

    assert without_scopes(inherited.to_dict()) == without_scopes(copied.to_dict())
    assert inherited.train_dataloader.dataset.ann_file == str(boxed_discs / "train.json")


def test_a_childs_own_fields_win_over_those_that_its_values_give(tmp_path):
    lines = f'_base_ = "{BASE}"', "steps = 7", "train_cfg = dict(val_interval=2)"
    (tmp_path / "child.py").write_text("\n".join(lines))
    schedule = Config.fromfile(tmp_path / "child.py").train_cfg
    assert (schedule.max_iters, schedule.val_interval) == (7, 2)


def without_scopes(node):
    if isinstance(node, dict):
        return {key: without_scopes(value) for key, value in node.items() if key != "_scope_"}
    return [*map(without_scopes, node)] if isinstance(node, list | tuple) else node


def test_training_on_objects_that_no_level_sees_stops_with_advice(own_config, small_runner):
    with pytest.raises(InputError, match=r"see 0% of 6 .*6 are too small.*input_size = 512"):
        small_runner(own_config(shapes="boxes"), side=32).train()
    anyway = {"default_hooks.level_check.stop_below": 0}
    runner = small_runner(own_config(shapes="boxes"), side=32, **anyway)
    runner.train()
    assert runner.iter == 2
