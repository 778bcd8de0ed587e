import copy
import pickle

import numpy as np
import pytest
import torch
from mmengine.runner.checkpoint import load_state_dict

from sampfx.datasets import AddSuperpixels
from sampfx.errors import InputError
from sampfx.structures.frame import Frame

WHOLE_IMAGE = {
    "data_preprocessor.pad_size_divisor": 32,
    "window_head.object_scores": True,
    "whole_head": {
        "type": "WholeImageHead",
        "in_channels": [8, 16, 32],
        "channels": 16,
        "blocks": 1,
        "key_channels": 8,
        "min_side": 20,
    },
}
VARIANTS = {
    "attentionmask": ("attentionmask", {}),
    "fastmask": ("attentionmask", {"soam_head": None}),
    "nine levels": ("attentionmask", {"levels": [8, 16, 24, 32, 48, 64, 96, 128, 192]}),
    "apples' levels": ("attentionmask", {"levels": [4, 8, 16]}),
    "refined": ("superpixel-attentionmask", {}),
    "default parts": ("sampfx", {}),
    "second pass and alternatives": (
        "sampfx",
        {
            "window_head.kinds": True,
            "window_head.second_looks": 5,
            "window_head.sampler": {"prompts": 2, "alternatives": 4},
            "refinement_head.max_thickness": 12,
            "test_cfg.window_growth": 0.4,
            "test_cfg.alternatives": 5,
            "test_cfg.outlines": 20,
            "test_cfg.despeckle": True,
        },
    ),
    "whole image": ("sampfx", WHOLE_IMAGE),
    "whole image in bfloat16": ("sampfx", {**WHOLE_IMAGE, "mixed_precision": True}),
    "bfloat16": ("sampfx", {"mixed_precision": True}),
    "papers with gates": (
        "superpixel-attentionmask",
        {"refinement_head": {"_delete_": True, "type": "GatedRefinementHead"}},
    ),
    "outlines without superpixels": (
        "attentionmask",
        {"outline_head": {"type": "OutlineHead", "channels": 4, "blocks": 1, "min_side": 100}},
    ),
    "papers' pyramid, dynamic head": (
        "attentionmask",
        {"window_head": {"_delete_": True, "type": "DynamicWindowHead", "channels": 8}},
    ),
    "outlines, papers' refinement": (
        "superpixel-attentionmask",
        {"outline_head": {"type": "OutlineHead", "channels": 4, "blocks": 1, "min_side": 100}},
    ),
    "adaptive windows, papers' head": (
        "sampfx",
        {"window_head": {"_delete_": True, "type": "WindowHead", "channels": 4}},
    ),
    "papers' SOAM, dynamic head": ("sampfx", {"soam_head": {"_delete_": True, "type": "SOAMHead"}}),
}


# Between them they have every head.
each_head = pytest.mark.parametrize(
    "model",
    ["fastmask", "refined", "second pass and alternatives", "whole image"],
    indirect=True,
)


@pytest.fixture(params=VARIANTS)
def model(request, quick_model):
    name, changes = VARIANTS[request.param]
    return quick_model(name, **changes)


def train_loss(model, batch):
    return model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))[0]


def predict(model, batch):
    with torch.no_grad():
        return [sample.pred_instances for sample in model.eval().test_step(batch)]


@pytest.mark.parametrize("objects", [(2, 3), (0, 0)])
def test_every_parameter_gets_a_finite_gradient(model, shapes_batch, objects):
    # Distributed training hangs on one that does not.
    train_loss(model, shapes_batch((96, 130), objects=objects)).backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad is not None and parameter.grad.isfinite().all(), name


def test_a_result_does_not_depend_on_the_batch(model, shapes_batch):
    (alone,) = predict(model, shapes_batch((70, 101)))
    together = predict(model, shapes_batch((70, 101), (150, 128)))[0]

    assert len(alone) > 0
    assert torch.equal(alone.scores, together.scores)
    assert alone.masks.compact.to_rles() == together.masks.compact.to_rles()


@each_head
def test_images_of_one_size_share_a_pass_and_keep_their_own_results(model, shapes_batch):
    flip, passes = {"type": "RandomFlip", "prob": 1.0}, []
    first, second = shapes_batch((70, 101), steps=[flip]), shapes_batch((70, 101))
    (alone,) = predict(model, shapes_batch((70, 101)))
    model.neck.register_forward_hook(lambda *call: passes.append(call[2].batch))

    together = predict(model, {key: first[key] + second[key] for key in first})[1]

    # A larger batch may round otherwise, which can swap two masks of nearly one score.
    assert passes[0] == 2 and len(alone) == len(together)
    torch.testing.assert_close(alone.scores, together.scores, atol=2e-3, rtol=0)
    assert np.median(alone.masks.compact.iou(together.masks.compact).max(1)) > 0.98


@each_head
def test_a_batch_trains_in_one_pass_with_an_empty_image_among_others(model, shapes_batch):
    full, empty = shapes_batch((96, 130), (128, 64)), shapes_batch((70, 70), objects=(0, 0))
    calls = []
    for part in filter(None, (model.backbone, model.neck, model.soam_head)):
        part.register_forward_hook(lambda module, *_: calls.append(module))

    train_loss(model, {key: empty[key] + full[key] for key in full}).backward()

    assert len(calls) == len(set(calls))
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_network_alone_gives_tensors_whose_shapes_no_pixel_decides(quick_model):
    name, changes = VARIANTS["second pass and alternatives"]
    model = quick_model(name, **changes).eval()
    with torch.no_grad():
        noise, black = (model(gain * torch.randn(2, 3, 96, 128), mode="tensor") for gain in (1, 0))

    assert {k: v.shape for k, v in noise.items()} == {k: v.shape for k, v in black.items()}
    assert noise["logits"].shape == (2, 200 + 5 + 5, 20, 20)
    assert noise["outlined"].shape == (2, 20)


@pytest.mark.parametrize("scale", [0.6, 1.5])
def test_predictions_are_ranked_and_in_the_pixels_of_the_photograph(model, shapes_batch, scale):
    resize = {"type": "Resize", "scale_factor": scale}
    (found,) = predict(model, shapes_batch((90, 120), steps=[resize]))

    assert (found.masks.height, found.masks.width) == (90, 120)
    assert 0 < len(found) <= 100 and (found.scores.diff() <= 0).all() and found.masks.areas.all()
    assert np.array_equal(found.bboxes, found.masks.compact.boxes)


@pytest.mark.parametrize("name", ["attentionmask", "superpixel-attentionmask"])
def test_padding_in_the_test_pipeline_moves_no_mask(quick_model, shapes_batch, name):
    resize, pad = {"type": "Resize", "scale_factor": 1.0}, {"type": "Pad", "size": (128, 128)}
    by_preprocessor = {"data_preprocessor.pad_size_divisor": 128}
    by_preprocessor["data_preprocessor.pad_value"] = -2  # black, once normalised
    (expected,) = predict(
        quick_model(name, **by_preprocessor), shapes_batch((70, 120), steps=[resize])
    )

    (found,) = predict(quick_model(name), shapes_batch((70, 120), steps=[resize, pad]))

    assert len(found) and torch.equal(found.bboxes, expected.bboxes)


def test_the_test_loop_zooms_and_keeps_its_number_of_masks(quick_model, shapes_batch, monkeypatch):
    monkeypatch.setattr("sampfx.inference.views.planning.FIRST_RATE", 10)  # every view pays
    model, shapes = quick_model("sampfx", **{"test_cfg.zoom": 2}), []
    model.backbone.register_forward_hook(lambda _, given, __: shapes.append(given[0].shape[2:]))
    (found,) = predict(model, shapes_batch((96, 128)))
    assert shapes == [(96, 128), (192, 256)] and 0 < len(found) <= 100
    assert (found.masks.height, found.masks.width) == (96, 128)


def test_superpixels_come_from_the_flipped_pixels_without_padding(quick_model, shapes_batch):
    model = quick_model("superpixel-attentionmask", **{"data_preprocessor.pad_size_divisor": 32})
    original = shapes_batch((70, 101))["inputs"][0].permute(1, 2, 0).numpy()[..., ::-1]
    batch = shapes_batch((70, 101), steps=[{"type": "RandomFlip", "prob": 1.0}])
    images, (sample,) = model.data_preprocessor(batch).values()

    stack = model.start_superpixels(images, [sample], [Frame.of(sample.metainfo)])[0]()

    assert np.array_equal(stack.maps, model.superpixels(original[:, ::-1].copy(), {}))


def test_an_untrained_gated_head_keeps_the_coarse_masks(quick_model, shapes_batch):
    model = quick_model("sampfx", outline_head=None, **{"test_cfg.refined_nms": None})
    (refined,) = predict(model, shapes_batch((90, 120)))
    model.test_cfg.refine = False
    (coarse,) = predict(model, shapes_batch((90, 120)))

    assert np.diag(refined.masks.compact.iou(coarse.masks.compact)).min() > 0.99


@pytest.mark.parametrize("objects", [(2, 3), (0, 0)])
def test_refinement_only_leaves_the_coarse_model_alone(quick_model, shapes_batch, objects):
    model = quick_model("sampfx", refinement_only=True, **{"refinement_head.max_thickness": 12})
    train_loss(model, shapes_batch((96, 130), objects=objects)).backward()
    trained = {name.split(".")[0] for name, p in model.named_parameters() if p.grad is not None}
    assert trained == {"outline_head", "refinement_head"}


def test_testing_refuses_a_part_of_the_weights_but_training_starts_from_it(quick_model):
    coarse, refined = quick_model("attentionmask"), quick_model("superpixel-attentionmask")
    torch.nn.init.ones_(coarse.window_head.foreground.bias)
    with pytest.raises(InputError, match="another model.*refinement_head"):
        load_state_dict(refined, coarse.state_dict())

    refined.init_weights()
    load_state_dict(refined, coarse.state_dict())
    assert (refined.window_head.foreground.bias == 1).all()


def test_a_diverged_model_says_so(quick_model, shapes_batch):
    model = quick_model("attentionmask")
    torch.nn.init.constant_(model.window_head.foreground.bias, torch.nan)
    with pytest.raises(InputError, match="diverged"):
        predict(model, shapes_batch((64, 64)))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("attentionmask", {"levels": [16, 8]}, "rising"),
        ("attentionmask", {"levels": [8, 20]}, "must be among"),
        ("attentionmask", {"test_cfg.max_per_image": 5}, "max_per_image"),
        ("superpixel-attentionmask", {"levels": [8, 16]}, "superpixel counts"),
        ("attentionmask", {"soam_head": {"_delete_": True, "type": "AdaptiveSOAMHead"}}, "width"),
        ("sampfx", {"levels": [8, 24]}, "must be among"),
        ("sampfx", {"neck.levels": [8]}, "the detector sets levels"),
        ("sampfx", {"train_cfg": {"window": 5}}, "'window'"),
        ("sampfx", {"test_cfg.nms.iou_threshold": 0.5}, "gaussian NMS takes sigma"),
        ("sampfx", {"test_cfg.zoom": 3}, "zoom must be"),
        ("sampfx", {"test_cfg.alternatives": 5}, "kinds=True"),
    ],
)
def test_a_wrong_field_is_named(quick_model, name, changes, message):
    with pytest.raises(InputError, match=message):
        quick_model(name, **changes)


def test_superpixels_made_in_the_pipeline_are_the_models_own(quick_model, shapes_batch):
    model, steps = quick_model("sampfx"), [{"type": "RandomFlip", "prob": 1.0}]
    steps.append({"type": "Resize", "scale_factor": 1.5})
    batch = shapes_batch((70, 101), steps=steps)

    def maps(ahead=None):
        packed = {key: copy.deepcopy(value[0]) for key, value in batch.items()}
        packed = AddSuperpixels(**ahead)(packed) if ahead else packed
        images, (sample,) = model.data_preprocessor({k: [v] for k, v in packed.items()}).values()
        stack = model.start_superpixels(images, [sample], [Frame.of(sample.metainfo)])[0]()
        return stack.maps, ahead and stack.maps is sample.superpixel_maps[1]

    expected = maps()[0]
    for counts, is_used in (([200], True), ([50], False)):
        found, used = maps({"method": "fh", "counts": counts})
        assert used == is_used and np.array_equal(found, expected)
    with pytest.raises(InputError, match="after PackDetInputs"):
        AddSuperpixels(method="fh", counts=[200])({"img": np.zeros((9, 9, 3))})


def test_a_result_holds_no_pixels_and_a_model_can_be_pickled(quick_model, shapes_batch):
    model = pickle.loads(pickle.dumps(quick_model("sampfx").eval()))
    (sample,) = model.test_step(shapes_batch((64, 64)))
    assert set(sample.keys()) == {"gt_instances", "ignored_instances", "pred_instances"}


@pytest.mark.parametrize(
    ("field", "value"),
    [("window_head.object_scores", False), ("data_preprocessor.pad_size_divisor", 8)],
)
def test_a_whole_head_names_what_it_needs(quick_model, field, value):
    with pytest.raises(InputError, match=field.split(".")[1]):
        quick_model("sampfx", **WHOLE_IMAGE | {field: value})


def test_an_objects_class_does_not_make_it_a_model_label(quick_model, shapes_batch):
    (sample,) = shapes_batch((96, 130), objects=(3, 3))["data_samples"]
    sample.gt_instances.labels = torch.arange(len(sample.gt_instances))
    (objects,) = quick_model("sampfx").objects([sample])
    assert len(objects) > 1 and objects.grades.tolist() == [(False, 1, 1, 1)] * len(objects)
