"""A config in a weights file can call nothing."""

import copy
import inspect
import random
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmcv.cnn import build_norm_layer
from mmcv.ops import batched_nms
from mmdet.registry import MODELS, TASK_UTILS, TRANSFORMS
from mmengine import ConfigDict, DefaultScope
from mmengine.model import initialize
from mmengine.registry import WEIGHT_INITIALIZERS

import sampfx.plugin
from sampfx.errors import InputError
from sampfx.io.configs import read_config, restored_config, storable_config
from sampfx.io.stored_types import TYPES, UNTYPED
from sampfx.io.weights import read_weights, save_weights

NAME = "canary.sing"
KINDS = [*TYPES]  # before other tests add their own
RESNET = {"type": "ResNet", "depth": 18, "base_channels": 4, "stem_channels": 4}
# For what a detector supplies to its parts, and for the types that no shipped config has.
ARGUMENTS = {
    "levels": [8, 16],
    "in_channels": [4, 8, 16],
    "fine_channels": 4,
    "maps": 1,
    "mask_size": 10,
    "depth": 18,
    "components": 2,
    "num_centres": 2,
    "num_classes": 2,
    "method": "fh",
    "counts": [9],
    "val": 1,
    "effects": ["rain"],
}
# In the place of what is slow to build, or is read from elsewhere.
SMALL = {
    "FrozenBackbone": {"backbone": RESNET},
    "MixedProposalRCNN": {"proposer": None},
    "RefinedDetector": {
        "refinement": {
            "type": "JointRefinement",
            "in_channels": 4,
            "superpixels": {"method": "fh", "counts": [9]},
        }
    },
    "ProposalClassifier": {"in_channels": 4},
    "DINOv2Encoder": {"repo": "", "revision": "", "trunk": "test_vit"},
    "SemanticClassifier": {"encoder": RESNET},
    "ResNeXt": {"depth": 50},
    "AddSuperpixels": {"method": "fh", "counts": [9]},
    "TimmBackbone": {"name": "test_resnet"},
    "TimmLogoClassifier": {"name": "resnet10t"},
    "SwinTransformer": {"depths": [1] * 4, "embed_dims": 24},
    "AdaptiveSOAMHead": {"in_channels": [4, 4]},
    "SuperpixelAttentionMask": {"test_cfg": {"refined_nms": {}}},
    "GN": {"num_groups": 1},
    "nms": {"iou_threshold": 0.5},
}


def dicts_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from dicts_in(item)


def restored(model):
    stored = {"default_scope": "mmdet", "model": model, "test_dataloader": {}}
    return restored_config({"config": stored}, "mine.safetensors").model.to_dict()


def class_of(kind):
    registries = TRANSFORMS, TASK_UTILS, WEIGHT_INITIALIZERS, MODELS
    return next(((item, item.get(kind)) for item in registries if item.get(kind)), (None, None))


def parameters_of(kind):
    """A class's, and those of the bases to which it passes its further ones."""
    found = {}
    for base in (base for base in kind.__mro__[:-1] if "__init__" in vars(base)):
        _, *own = inspect.signature(base.__init__).parameters.values()
        found = {p.name: p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
        if own[-1:] == [] or own[-1].kind != own[-1].VAR_KEYWORD:
            break
    return found


def use(config):
    """Build it where its type belongs. A step of a pipeline is also run."""
    config, (registry, _) = ConfigDict(copy.deepcopy(config)), class_of(config["type"])
    if config.type in ("nms", "soft_nms"):
        batched_nms(torch.rand(1, 4), torch.rand(1), torch.zeros(1), config)
    elif config.type in ("BN", "SyncBN", "GN", "LN"):
        build_norm_layer(config, 4)
    elif config.type == "RoIAlign":
        use(
            {
                "type": "SingleRoIExtractor",
                "roi_layer": config,
                "out_channels": 4,
                "featmap_strides": [4],
            }
        )
    elif registry is WEIGHT_INITIALIZERS:
        initialize(torch.nn.Linear(1, 1), config)
    elif registry is TRANSFORMS:
        step = registry.build(config)
        with suppress(KeyError, AssertionError, InputError):  # it needs more than an image
            step({"img": np.zeros((8, 8, 3), np.uint8)})
    else:
        needs_values = registry is TASK_UTILS or config.type in (
            "FrozenBackbone",
            "SemanticClassifier",
            "SwinTransformer",
        )
        with torch.device("cpu" if needs_values else "meta"):
            registry.build(config)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Those of the function that `NAME` leads to."""
    calls = []
    canary = SimpleNamespace(sing=lambda *args, **kwargs: calls.append(kwargs), __spec__=None)
    monkeypatch.setitem(sys.modules, "canary", canary)
    with DefaultScope.overwrite_default_scope("mmdet"):
        yield calls


@pytest.fixture(scope="module")
def examples(repo_root):
    """A sound config of each type, from the shipped ones, of which none may be refused."""
    shipped = {}
    for family in ("quick", "sampfx", "mixing", "logos", "deepfh"):
        for path in sorted((repo_root / "configs" / family).glob("*.py")):
            config = read_config(path)
            config.setdefault("test_dataloader", {"dataset": {"pipeline": []}})
            whole = restored_config({"config": storable_config(config)}, path).to_dict()
            for part in [*dicts_in(whole)]:
                if "backbone" in part:
                    part["backbone"] = RESNET
                shipped.setdefault(part.get("type"), part)
                if isinstance(inner := part.get("detector"), str):
                    fields = part.keys() & TYPES[inner].split()
                    shipped.setdefault(inner, {"type": inner} | {n: part[n] for n in fields})
    return {
        kind: {"type": kind, **needed_by(kind), **shipped.get(kind, {}), **SMALL.get(kind, {})}
        for kind in KINDS
    }


def needed_by(kind):
    known = parameters_of(found) if (found := class_of(kind)[1]) else {}
    names = [name for name, item in known.items() if item.default is item.empty]
    return {name: ARGUMENTS[name] for name in names if name in ARGUMENTS}


@pytest.mark.parametrize("kind", KINDS)
def test_a_functions_name_in_any_field_is_never_called(kind, examples, calls):
    sound = examples[kind]
    if kind not in ("Pretrained", "FrozenRefiner", "soft_nms"):  # they need files or compiled ops
        use(restored(sound))
    draw = random.Random(kind)
    for field in ["type", "_scope_", "init_cfg", *TYPES[kind].split()]:
        name = draw.choice([NAME, f"mmdet.{NAME}", f"mmengine.{NAME}"])
        nested = {"type": name}
        for value in (nested, [nested], {"__tuple__": [nested]}, {draw.choice([*UNTYPED]): nested}):
            with pytest.raises(InputError, match="mine.safetensors"):
                restored(sound | {field: value})
        with suppress(Exception):  # refused, or no value that the field can take
            use(restored(sound | {field: NAME}))
        assert not calls, field


@pytest.mark.parametrize("group", sorted(UNTYPED.keys() - {"test_dataloader", "dataset"}))
def test_nor_is_one_in_a_dict_without_a_type(group, examples, calls):
    def holders(config):
        return [
            part
            for part in dicts_in(config)
            if group in TYPES.get(part.get("type"), "").split() or group in part
        ]

    hosts = (config for kind, config in examples.items() if kind != "FrozenRefiner")
    host = min(filter(holders, hosts), key=lambda config: len(str(config)))
    for field in sorted(set(UNTYPED[group].split())):
        holder = holders(config := copy.deepcopy(host))[0]
        others = holder[group] if isinstance(holder.get(group), dict) else {}
        holder[group] = others | {field: {"type": NAME}}
        with pytest.raises(InputError, match="mine.safetensors"):
            restored(config)
        holder[group] = others | {field: NAME}
        with suppress(Exception):
            use(restored(config))
        assert not calls, field


def test_a_field_that_mmcv_would_call_is_refused(calls, tmp_path):
    step = {"type": "RandomResize", "scale": [8, 8], "resize_type": NAME}
    TRANSFORMS.build(step)
    assert len(calls) == 1

    pipeline = {"dataset": {"pipeline": [step]}}
    stored = {"default_scope": "mmdet", "model": {"type": "MaskRCNN"}, "test_dataloader": pipeline}
    save_weights(tmp_path / "mine.safetensors", {"a": torch.ones(1)}, {"config": stored})
    with pytest.raises(InputError, match="mine.safetensors.*RandomResize"):
        sampfx.Proposer(tmp_path / "mine.safetensors")
    with pytest.raises(InputError, match="model.resize_type is not a field"):
        restored({"type": "Resize", "resize_type": NAME})
    assert len(calls) == 1


def test_every_argument_and_setting_of_our_own_parts_is_listed():
    own = {
        name: kind
        for registry in (MODELS, TASK_UTILS)
        for name, kind in registry.module_dict.items()
        if kind.__module__.startswith("sampfx.") and name != "DetTTAModel"  # which is never stored
    }
    for name, kind in own.items():
        # Those of mmdet's ResNet are listed in part, and a wrapper's are its detector's.
        if not name.endswith(("ResNet", "Detector", "RCNN", "FrozenBackbone")):
            fields = set(parameters_of(kind)) - {"init_cfg"}
            assert fields <= set(TYPES[name].split()), name
        for group in ("test_cfg", "train_cfg"):
            defaults = getattr(kind, group.upper().replace("CFG", "DEFAULTS"), {})
            assert set(defaults) <= set(UNTYPED[group].split()), name


def test_a_weights_file_chooses_no_folder_to_write_to():
    backbone = {"type": "FrozenBackbone", "cache_dir": "elsewhere", "cache_in_eval": True}
    assert restored(backbone) == {"type": "FrozenBackbone"}


@pytest.mark.parametrize("name", ["sampfx-tiny", "sampfx-fast", "attentionmask-r34"])
def test_a_shipped_file_is_a_whole_model(name):
    assert restored_config(read_weights(f"sampfx://{name}")["meta"], name).model.window_head
