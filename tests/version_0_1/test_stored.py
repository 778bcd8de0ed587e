"""What users stored with version 0.1, and what its manual told them to write."""

import json
from copy import deepcopy
from importlib import import_module

import pytest
import torch
from mmengine.runner import Runner, load_checkpoint
from safetensors.torch import save_file

import sampfx
from sampfx.errors import InputError
from sampfx.io.configs import restored_config
from sampfx.io.stored_types import TYPES
from sampfx.io.weights import read_weights, save_weights
from sampfx.io.weights.migration import nest_flat_fields
from sampfx.models.layers.building import build_part
from sampfx.models.wrappers.trained_model import build_trained

from .cases import FOLDER, build, config_of, results_of, weights_of

RESULTS = json.loads((FOLDER / "results.json").read_text())
IMPORTS = {
    "sampfx": "Proposer refine",
    "sampfx.apis.ablation": "ablate",
    "sampfx.apis.analysis": "analyze",
    "sampfx.apis.explanations": "explain window_figures",
    "sampfx.applications.instrument_selection": "select_instruments",
    "sampfx.evaluation.classes": "category_ids",
    "sampfx.evaluation.matches": "match_results",
    "sampfx.evaluation.scoring": "Scorer",
    "sampfx.evaluation.superpixels": "measure",
    "sampfx.io.annotations": "read_annotations",
    "sampfx.io.results": "read_results",
    "sampfx.superpixels": "Scene parameters segment segment_stack "
    "felzenszwalb felzenszwalb_graph felzenszwalb_stack",
    "sampfx.superpixels.deepfh": "deepfh_affinities deepfh_edges",
}
SOAM = (
    {"fit": (3, 9), "negatives_per_positive": None, "positive_weight": 7, "loss_weight": 8},
    {
        "assigner": {"fit": (3, 9)},
        "sampler": {"negatives_per_positive": None, "positive_weight": 7},
        "loss_cls": {"loss_weight": 8},
    },
)
OUTLINES = {"edge_weight": 7, "loss_weight": 8}, {"loss_mask": {"edge_weight": 7, "loss_weight": 8}}
CLASSIFYING = {"loss_weight": 7}, {"loss_cls": {"loss_weight": 7}}
# By type, all the flat fields that a head had, and the same in today's spelling.
SPELLINGS = {
    "SOAMHead": SOAM,
    "SingleSOAMHead": SOAM,
    "AdaptiveSOAMHead": (
        {"points_per_object": 6, "loss_weights": (7, 8)},
        {"assigner": {"topk": 6}, "loss_cls": {"loss_weight": 7}, "loss_bbox": {"loss_weight": 8}},
    ),
    "WindowHead": (
        {
            "fit": (3, 9),
            "centre_tolerance": 2,
            "samples": (3, 4, 5),
            "mask_samples": 6,
            "loss_weights": [7, 8, 9],
        },
        {
            "assigner": {"fit": (3, 9), "centre_tolerance": 2},
            "objectness_positives": 3,
            "sampler": {"near_misses": 4, "background": 5, "positives": 6},
            "loss_cls": {"loss_weight": 7},
            "loss_foreground": {"loss_weight": 8},
            "loss_mask": {"loss_weight": 9},
        },
    ),
    "DynamicWindowHead": (
        {"min_iou": 0.7, "samples": (3, 4, 5), "model_label_weight": 6, "loss_weights": (7, 8, 9)},
        {
            "assigner": {"min_iou": 0.7},
            "sampler": {"positives": 3, "best": 4, "others": 5, "model_label_weight": 6},
            "loss_mask": {"loss_weight": 7},
            "loss_dice": {"loss_weight": 8},
            "loss_quality": {"loss_weight": 9},
        },
    ),
    "OutlineHead": OUTLINES,
    "GatedRefinementHead": OUTLINES,
    "SuperpixelRefinementHead": CLASSIFYING,
    "WeightingRefinementHead": CLASSIFYING,
    "PixelBilateralRefinementHead": CLASSIFYING,
}


@pytest.fixture(autouse=True)
def listed_encoder(monkeypatch):
    monkeypatch.setitem(TYPES, "WavesOfColour", "")


def upgraded(config):
    """With the changelog's step for flat fields."""
    nest_flat_fields((config := deepcopy(config)).model)
    return config


def restored(model, folder):
    """A model's config as it is read from a file that holds it as given."""

    def stored(value):
        if isinstance(value, dict):
            return {name: stored(item) for name, item in value.items()}
        return {"__tuple__": value} if isinstance(value, tuple) else value

    config = {"default_scope": "mmdet", "model": stored(model), "test_dataloader": {}}
    save_weights(path := folder / "w.safetensors", {"a": torch.ones(1)}, {"config": config})
    return restored_config(read_weights(path)["meta"], path).model.to_dict()


def checkpoint_of(config, folder):
    """As its trainings wrote them, and with the tensors that it had."""
    stored = deepcopy(config)
    if "train_cfg" in stored.model:
        stored.model.train_cfg.model_labelled_class = 1
    tensors = weights_of(build(upgraded(config)))
    torch.save({"state_dict": tensors, "meta": {"cfg": stored.pretty_text}}, folder / "old.pth")
    return folder / "old.pth"


def settings_of(model):
    parts = model.test_cfg, vars(model.superpixels), model.refinement_head.max_thickness
    return deepcopy((*parts, model.superpixel_maps.tolist()))


@pytest.mark.parametrize("name", RESULTS)
def test_its_checkpoints_give_its_masks(name, tmp_path):
    config = config_of(name, tmp_path)
    path = checkpoint_of(config, tmp_path)
    stored = read_weights(path)
    own = restored_config(stored["meta"], path)

    found = results_of(build_trained(own, stored["state_dict"], path), config)

    expected = RESULTS[name]
    assert found["order"] == expected["order"]
    assert found["scores"] == pytest.approx(expected["scores"], abs=1e-3)
    assert found["areas"] == pytest.approx(expected["areas"], rel=0.005, abs=2)


def test_a_checkpoint_without_a_model_runs_with_its_own_settings(tmp_path):
    path = checkpoint_of(config_of("masks", tmp_path), tmp_path)
    model = sampfx.Proposer(checkpoint=path).backend.model
    assert (model.superpixels.method, model.test_cfg.alternatives) == ("deepfh", 0)


def test_a_stored_config_loses_the_fields_that_told_a_teachers_labels(tmp_path):
    model = {"train_cfg": {"windows": 9, "model_labelled_class": 1, "model_label_worth": [1]}}
    save_weights(tmp_path / "w.safetensors", {"a": torch.ones(1)}, {"config": {"model": model}})
    found = read_weights(tmp_path / "w.safetensors")["meta"]["config"]["model"]
    assert found == {"train_cfg": {"windows": 9}}


@pytest.mark.parametrize("trains", [False, True])
def test_loading_changes_no_setting(tmp_path, trains):
    config = config_of("masks", tmp_path, inherits_todays=True)
    config.model.test_cfg.update(copy_iou=0.7, outlines=7)
    model = build(upgraded(config))
    if trains:
        model.init_weights()
    before = settings_of(model)

    load_checkpoint(model, str(checkpoint_of(config, tmp_path)), strict=True)

    assert settings_of(model) == before
    assert not model.window_head.marks.any()


def test_a_config_text_is_never_executed(tmp_path):
    text = f"model = dict(type=open({str(tmp_path / 'ran')!r}, 'w'))"
    tensors = {"window_head.places": torch.ones(10, 10, 4)}
    save_weights(tmp_path / "w.safetensors", tensors, {"cfg": text})
    assert "config" not in read_weights(tmp_path / "w.safetensors")["meta"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("version", "method"), [(1, "deepfh"), (2, "fh")])
def test_weights_that_format_1_saved_again_keep_the_settings_they_ran_with(
    tmp_path, version, method
):
    model = {"superpixels": {"method": "fh", "counts": [16000]}, "test_cfg": {"despeckle": True}}
    header = json.dumps({"version": version, "meta": {"config": {"model": model}}})
    tensors = {"window_head.places": torch.ones(10, 10, 4), "window_head.marks": torch.zeros(3, 4)}
    save_file(tensors, tmp_path / "w.safetensors", {"sampfx": header})

    found = read_weights(tmp_path / "w.safetensors")["meta"]["config"]["model"]

    assert (found["superpixels"]["method"], bool(found["test_cfg"])) == (method, version == 2)


@pytest.mark.parametrize("name", ["masks", "tiled boxes", "default"])
def test_a_training_goes_on_from_its_checkpoint(name, tmp_path, quiet_runner):
    def train(steps, **changes):
        config = upgraded(config_of(name, tmp_path, inherits_todays=True))
        config.update(work_dir=str(tmp_path), log_level="WARNING", **changes)
        config.val_dataloader = config.val_evaluator = config.val_cfg = None
        config.train_cfg.max_iters = steps
        Runner.from_cfg(config).train()
        return torch.load(tmp_path / f"iter_{steps}.pth", weights_only=False)

    first = train(1, load_from=None)
    first["state_dict"].pop("window_head.marks", None)
    torch.save(first, tmp_path / "old.pth")

    second = train(2, load_from=str(tmp_path / "old.pth"), resume=True)

    assert {state["step"] for state in second["optimizer"]["state"].values()} == {2}
    before, after = (item["state_dict"]["window_head.places"] for item in (first, second))
    assert 0 < (after - before).abs().max() < 0.01
    assert second["state_dict"]["window_head.marks"].any() == (name != "default")


@pytest.mark.parametrize("kind", SPELLINGS)
def test_stored_flat_fields_move_into_the_heads_components(kind, tmp_path):
    old, new = SPELLINGS[kind]
    config = restored({"type": kind, **old}, tmp_path)
    assert config == {"type": kind, **new}

    known = {"maps": 1} if "Refinement" in kind else {"in_channels": [4]}
    known |= {"levels": [8]} if "SOAM" in kind or "Window" in kind else {}
    known |= {} if "SOAM" in kind else {"fine_channels": 4}
    with torch.device("meta"):
        build_part(config, **known)
        for field, value in old.items():
            with pytest.raises(TypeError, match=field):
                build_part({"type": kind, field: value}, **known)


def test_a_stored_flat_field_wins_over_its_component_also_in_a_head_without_a_type(tmp_path):
    head = {"samples": (7, 8, 9), "sampler": {"positives": 44, "prompts": 3}}
    found = restored({"type": "AttentionMaskRPNHead", "window_head": head}, tmp_path)
    sampler = {"positives": 7, "best": 8, "others": 9, "prompts": 3}
    assert found["window_head"] == {"sampler": sampler}


@pytest.mark.parametrize("samples", [7, (7, 8), {"a": 7}])
def test_a_malformed_flat_field_is_named(samples, tmp_path):
    with pytest.raises(InputError, match="w.safetensors.*model.samples"):
        restored({"type": "DynamicWindowHead", "samples": samples}, tmp_path)


@pytest.mark.parametrize("module", IMPORTS)
def test_the_imports_of_its_manual_work(module):
    assert all(callable(getattr(import_module(module), name)) for name in IMPORTS[module].split())
