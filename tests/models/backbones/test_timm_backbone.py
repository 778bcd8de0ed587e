import pytest
import timm
import torch
from mmdet.registry import MODELS
from mmengine import Config, DefaultScope

import sampfx.plugin  # noqa: F401
from sampfx.errors import InputError
from sampfx.io.stored_types import check_stored

TIMM = 'dict(_delete_=True, type="TimmBackbone", name="{}", pretrained=False)'


def build(name, **fields):
    return MODELS.build({"type": "TimmBackbone", "name": name, **fields})


@pytest.mark.parametrize(
    ("base", "name"), [("attentionmask_shapes", "test_vit"), ("sampfx_shapes", "test_efficientnet")]
)
def test_one_line_of_a_config_trains_another_backbone(base, name, tmp_path, run_tool, quiet_runner):
    line = f"model = dict(backbone={TIMM.format(name)})"
    (tmp_path / "mine.py").write_text(f'_base_ = "sampfx::quick/{base}.py"\n{line}')
    short = "train_cfg.max_iters=1", "val_dataloader.dataset.length=1", "log_level=ERROR"
    short += "default_hooks.level_check.images=1", "model.test_cfg.max_per_img=5"

    run_tool("train.py", tmp_path / "mine.py", "--work-dir", tmp_path, "--cfg-options", *short)

    assert (tmp_path / "iter_1.pth").is_file()


@pytest.mark.parametrize(
    ("base", "line"),
    [
        ("sampfx/sampfx-tiny", f"backbone=dict(backbone={TIMM})"),
        ("mixing/attentionmask_swin-t_fpn_1x_coco", f"backbone={TIMM}"),
    ],
    ids=["frozen", "fpn"],
)
def test_the_parts_behind_it_take_its_widths(base, line, tmp_path):
    text = f'_base_ = "sampfx::{base}.py"\nmodel = dict({line.format("test_convnext")})'
    (tmp_path / "mine.py").write_text(text)
    config = Config.fromfile(tmp_path / "mine.py").model
    config.test_cfg = {"windows": 4, "max_per_img": 4}
    with DefaultScope.overwrite_default_scope("mmdet"), torch.no_grad():
        assert MODELS.build(config).eval()(torch.zeros(1, 3, 64, 96))
    check_stored({"type": "TimmBackbone", "name": "test_convnext"}, "model")


@pytest.mark.parametrize("name", ["test_efficientnet", "test_mambaout", "test_vit"])
def test_maps_fit_any_input_and_every_parameter_that_trains_gets_a_gradient(name):
    backbone = build(name, strides=[4, 16, 24])

    maps = backbone(torch.rand(1, 3, 50, 70))
    sum(item.sum() for item in maps).backward()

    sizes = zip(backbone.channels, [(13, 18), (4, 5), (3, 3)], strict=True)
    assert [item.shape[1:] for item in maps] == [(width, *size) for width, size in sizes]
    assert all(x.grad is not None for x in backbone.parameters() if x.requires_grad)
    assert not any(x.training for x in backbone.modules() if isinstance(x, torch.nn.BatchNorm2d))


def test_it_starts_from_timms_weights_and_gives_them_their_own_normalisation(monkeypatch):
    create, name = timm.create_model, "test_vit"

    def seeded(*arguments, pretrained=False, **options):
        torch.manual_seed(pretrained)
        return create(*arguments, **options)

    monkeypatch.setattr(timm, "create_model", seeded)
    backbone, rgb = build(name, strides=[16]).eval(), torch.rand(1, 3, 32, 32)
    backbone.init_weights()
    theirs = seeded(name, pretrained=True, features_only=True, dynamic_img_size=True).eval()

    def normalised(source):
        mean, std = (torch.tensor(source[key])[:, None, None] for key in ("mean", "std"))
        return (rgb - mean) / std

    imagenet = {"mean": timm.data.IMAGENET_DEFAULT_MEAN, "std": timm.data.IMAGENET_DEFAULT_STD}
    assert theirs.pretrained_cfg["std"] != imagenet["std"]
    expected = theirs(normalised(theirs.pretrained_cfg))[-1]
    torch.testing.assert_close(backbone(normalised(imagenet))[0], expected, atol=1e-4, rtol=0)


def test_an_unknown_name_is_one_line():
    with pytest.raises(InputError, match="cannot make a backbone of absent"):
        build("absent")
