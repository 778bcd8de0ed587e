import re

import pytest

from sampfx.errors import InputError


@pytest.fixture
def own_config(repo_root, boxed_discs):
    """Copy the config and set its values, as the page says."""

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


def test_training_on_objects_that_no_level_sees_stops_with_advice(own_config, small_runner):
    with pytest.raises(InputError, match=r"see 0% of 6 .*6 are too small.*input_size = 512"):
        small_runner(own_config(shapes="boxes"), side=32).train()
    anyway = {"default_hooks.level_check.stop_below": 0}
    runner = small_runner(own_config(shapes="boxes"), side=32, **anyway)
    runner.train()
    assert runner.iter == 2
