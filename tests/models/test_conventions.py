"""What mmdet's users expect of every registered module."""

import copy
from pathlib import Path

import mmdet
import pytest
import torch
from mmdet.registry import MODELS, TASK_UTILS
from mmengine import Config
from mmengine.model import BaseModule

from sampfx.errors import InputError
from sampfx.models.layers.building import build_part


def ours(registry):
    classes = registry.module_dict.items()
    return sorted(name for name, kind in classes if kind.__module__.startswith("sampfx."))


MMDET_MODELS = Path(mmdet.__file__).parent / ".mim/configs/_base_/models"
LEVELS = {"levels": [8], "in_channels": [4]}
RESNET = {"levels": [8], "depth": 18, "base_channels": 4}
NECK = {"levels": [8, 32], "in_channels": [4, 8, 16]}
WINDOWS = {**LEVELS, "fine_channels": 4}
MAPS = {"maps": 1, "fine_channels": 4}
FH = {"method": "fh", "counts": [9]}
PARTS = {
    "levels": [8],
    "backbone": {"type": "BranchedResNet", **RESNET},
    "neck": {"type": "ResidualPyramid", "in_channels": [4, 8, 16]},
}
DETECTOR = {**PARTS, "soam_head": None, "window_head": {"type": "DynamicWindowHead"}}
REFINED = {"superpixels": FH, "refinement_head": {"type": "GatedRefinementHead"}}
CLASSIFIER = {"num_classes": 1, "widths": [4] * 4, "hidden": []}
# The least that each class needs.
FIELDS = {
    **dict.fromkeys(["BranchedResNet", "StemResNet"], RESNET),
    **dict.fromkeys(
        ["DilatedPyramid", "LightPyramid", "ResidualPyramid", "ReversePyramid", "StemPyramid"], NECK
    ),
    **dict.fromkeys(["AdaptiveSOAMHead", "SingleSOAMHead", "SOAMHead"], LEVELS),
    **dict.fromkeys(["DynamicWindowHead", "PromptedWindowHead"], WINDOWS),
    **{
        f"{kind}RefinementHead": MAPS
        for kind in ("Gated", "PixelBilateral", "Superpixel", "Weighting")
    },
    "WindowHead": {**WINDOWS, "channels": 1},
    "AnyPyramid": {"levels": [8], "in_channels": 4, "channels": 4},
    "AttentionMask": DETECTOR,
    "AttentionMaskRPNHead": {"in_channels": 4},
    "DeepFH": {},
    "DetTTAModel": {"module": {"type": "mmdet.DeepFH"}},
    "FrozenBackbone": {"backbone": PARTS["backbone"]},
    "JointRefinement": {"in_channels": 4, "superpixels": FH},
    "LogoClassifier": CLASSIFIER,
    "LogoDetector": {
        "proposer": "AttentionMask",
        "classifier": {"type": "LogoClassifier", **CLASSIFIER},
        **DETECTOR,
    },
    "MaskRefiner": {**PARTS, **REFINED, "window_head": {"type": "PromptedWindowHead"}},
    "OutlineHead": {"in_channels": [4], "fine_channels": 4},
    "OutlineLoss": {},
    "WholeImageHead": {"levels": [8], "mask_size": 10, "in_channels": [4, 4, 4], "channels": 8},
    "ProposalClassifier": {"in_channels": 4, "components": 2, "num_centres": 3},
    "RefinedDetector": {
        "detector": "AttentionMask",
        "refinement": {"type": "JointRefinement", "in_channels": 4, "superpixels": FH},
        **DETECTOR,
    },
    "SAM2Encoder": {"repo": "", "revision": ""},
    "DINOv2Encoder": {"repo": "", "revision": "", "trunk": "test_vit"},
    "SemanticClassifier": {"encoder": PARTS["backbone"]},
    "SuperpixelAttentionMask": DETECTOR | REFINED,
    "TimmBackbone": {"name": "test_resnet"},
    "TimmLogoClassifier": {"num_classes": 1, "name": "test_resnet"},
    "TiledDetector": {
        "detector": "AttentionMask",
        "tiling": {"size": 64, "pipeline": []},
        **DETECTOR,
    },
}
ONES = {"type": "Constant", "layer": ["Conv2d", "Linear"], "val": 1}


@pytest.fixture(params=ours(MODELS))
def config(request, small_refiner):
    if request.param == "FrozenRefiner":
        fields = small_refiner
    elif request.param == "MixedProposalRCNN":
        stock = Config.fromfile(MMDET_MODELS / "faster-rcnn_r50_fpn.py").model
        fields = {**stock, "budgets": {"rpn": 1, "sampfx": 1}, "proposer": None}
        fields |= {"backbone": PARTS["backbone"], "neck": {"type": "ResidualPyramid", **NECK}}
        fields["roi_head"].bbox_head.fc_out_channels = 4
    else:
        fields = copy.deepcopy(FIELDS[request.param])
    return Config({**fields, "type": request.param})._cfg_dict


def test_a_subclass_that_passes_on_its_arguments_builds_and_obeys_init_cfg(config):
    class Mine(MODELS.get(config.type)):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)

    # The weights of these come from a checkpoint that is named elsewhere.
    is_loaded = config.type in ("DetTTAModel", "FrozenRefiner", "LogoDetector")
    own = {} if is_loaded else {"init_cfg": ONES}
    module = MODELS.build({**config, **own, "type": Mine})

    assert isinstance(module, BaseModule)
    # These have no layers of their own.
    if own and config.type not in ("OutlineLoss", "ProposalClassifier", "SemanticClassifier"):
        module.init_weights()
        network = module.network if config.type == "FrozenBackbone" else module
        layers = [m for m in network.modules() if type(m) in (torch.nn.Conv2d, torch.nn.Linear)]
        assert any((layer.weight == 1).all() for layer in layers)


def test_an_unknown_field_is_an_error(config):
    with pytest.raises((TypeError, InputError), match="no_such_field"):
        MODELS.build({**config, "no_such_field": 1})


@pytest.mark.parametrize("name", ours(TASK_UTILS))
def test_an_unknown_field_of_a_task_module_is_an_error(name):
    fields = FH if name == "SuperpixelGenerator" else {}
    with pytest.raises((TypeError, InputError), match="no_such_field"):
        TASK_UTILS.build({"type": name, **fields, "no_such_field": 1})


def test_a_detector_gives_its_levels_and_widths_to_subclasses_of_its_parts(quick_model):
    def subclass(name):
        class Mine(MODELS.get(name)):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)

        return Mine

    parts = "backbone", "neck", "soam_head", "window_head", "outline_head", "refinement_head"
    plain = quick_model("sampfx")
    kinds = {part: subclass(type(getattr(plain, part)).__name__) for part in parts}

    model = quick_model("sampfx", **{f"{part}.type": kind for part, kind in kinds.items()})

    assert {part: type(getattr(model, part)) for part in parts} == kinds
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("PromptedWindowHead", {"second_looks": 5}, "has no second_looks"),
        ("DeepFH", {"train_cfg": {"positive_weigth": 5}}, "positive_weigth"),
        ("MaskRefiner", {"test_cfg": {"max_per_img": 5}}, "max_per_img"),
        ("AttentionMask", {"test_cfg": {"refined_nms": None}}, "refined_nms"),
    ],
)
def test_a_field_that_would_be_ignored_is_an_error(name, fields, message):
    with pytest.raises(InputError, match=message):
        MODELS.build({"type": name, **FIELDS[name], **fields})


def test_a_loss_of_another_type_keeps_none_of_the_defaults_fields():
    mine = {"type": "MSELoss"}
    head = build_part(
        {"type": "DynamicWindowHead", "loss_mask": mine, "loss_dice": {"eps": 3}}, **WINDOWS
    )
    assert (type(head.loss_mask).__name__, head.loss_mask.loss_weight) == ("MSELoss", 1)
    assert (head.loss_dice.eps, head.loss_dice.loss_weight) == (3, 2)


def test_the_reference_page_names_every_component_and_setting(repo_root):
    page, detector = (
        (repo_root / "docs/components.md").read_text(),
        MODELS.get("SuperpixelAttentionMask"),
    )
    names = *ours(MODELS), *ours(TASK_UTILS), *detector.TEST_DEFAULTS, *detector.TRAIN_DEFAULTS
    assert not [name for name in names if f"`{name}`" not in page]
