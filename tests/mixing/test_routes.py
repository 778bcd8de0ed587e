"""Each config of configs/mixing, shrunk, through mmdet's runner; and what each route promises."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.runner import Runner
from mmengine.structures import InstanceData

from sampfx.apis.export import export
from sampfx.errors import InputError
from sampfx.models.necks.any_pyramid import AnyPyramid
from sampfx.models.wrappers.mixed_proposals import mix_proposals

FOLDER = Path(__file__).parents[2] / "configs/mixing"
ROUTES = sorted(path.stem for path in FOLDER.glob("*_coco.py") if "detr" not in path.stem)
WIDTHS = ("in_channels", "out_channels", "feat_channels", "conv_out_channels", "fc_out_channels")
SMALL = {
    "num_classes": 1,
    "nms_pre": 12,
    "max_per_img": 6,
    "num": 8,
    "score_thr": 0.0,
    "counts": [60],
    "method": "fh",
    "init_cfg": None,
    "frozen_stages": -1,
    **dict.fromkeys(("scale", "img_scale", "crop_size", "size"), (64, 64)),
    "ratio_range": (1.0, 1.0),
}
SMALL_BY_TYPE = {
    "ResNet": {"depth": 18, "base_channels": 4},
    "SwinTransformer": {"embed_dims": 4, "depths": [1] * 4, "num_heads": [1] * 4},
    "FPN": {"in_channels": [4, 8, 16, 32]},
    "CSPNeXt": {"widen_factor": 1 / 16},
    "CSPNeXtPAFPN": {"in_channels": [16, 32, 64]},
    "AttentionMask": {"test_cfg": {"windows": 12, "max_per_img": 6}},
}


def shrunk(node):
    if isinstance(node, list):
        return [shrunk(item) for item in node]
    if not isinstance(node, dict):
        return node
    small = {key: 8 if key in WIDTHS else SMALL.get(key, shrunk(node[key])) for key in node}
    return small | SMALL_BY_TYPE.get(node.get("type"), {})


@pytest.fixture
def route(coco, tmp_path, small_refiner, small_proposer, quiet_runner):
    """The config of a route, with a small model, on the shapes."""

    def load(name):
        config = Config.fromfile(FOLDER / f"{name}.py")
        config.model = shrunk(config.model)
        if "_refined" in name:
            config.model.refinement = small_refiner
        if "_mixed" in name:
            config.model.update(proposer=small_proposer, budgets={"rpn": 3, "sampfx": 4})
        for key in ("train_dataloader", "test_dataloader"):
            config[key] = shrunk(config[key])
            config[key].update(batch_size=2, num_workers=0, persistent_workers=False)
            config[key].pin_memory = False
            config[key].dataset.update(data_root=str(coco), ann_file="shapes.json")
            config[key].dataset.update(
                data_prefix={"img": "images"}, metainfo={"classes": ["shape"]}
            )
            if "proposal_file" in config[key].dataset:
                config[key].dataset.proposal_file = str(tmp_path / "proposals.pkl")
        config.test_evaluator.ann_file = str(coco / "shapes.json")
        config.update(val_dataloader=None, val_evaluator=None, val_cfg=None, custom_hooks=[])
        config.update(train_cfg={"max_epochs": 1}, param_scheduler=None)
        config.update(work_dir=str(tmp_path), log_level="ERROR", randomness={"seed": 0})
        config.default_hooks.checkpoint = None
        config.default_hooks.split_check.enable = False
        return config

    return load


def first_batch(config, key="test_dataloader"):
    return next(iter(Runner.build_dataloader(config[key], seed=0)))


def predict(model, batch):
    with torch.no_grad():
        return [sample.pred_instances for sample in model.eval().test_step(copy.deepcopy(batch))]


@pytest.mark.parametrize("name", ROUTES)
def test_a_route_trains_and_predicts(name, route, coco, tmp_path):
    if "exported" in name:
        labels = json.loads((coco / "shapes.json").read_text())["annotations"]
        boxes = [{"image_id": x["image_id"], "bbox": x["bbox"], "score": 1} for x in labels]
        (tmp_path / "results.json").write_text(json.dumps(boxes))
        listing = {"annotations": coco / "shapes.json", "images": [coco / "images"]}
        export(tmp_path / "results.json", "mmdet", tmp_path, **listing)
    runner = Runner.from_cfg(route(name))

    model = runner.train()
    metrics = runner.test()

    assert np.isfinite(runner.message_hub.get_scalar("train/loss").current())
    assert {"coco/bbox_mAP", "proposals/AR@100"} & set(metrics)
    # Training on several devices needs a gradient for every parameter, also without objects.
    batch = first_batch(runner.cfg, "train_dataloader")
    for sample in batch["data_samples"]:
        sample.gt_instances = sample.gt_instances[:0]
    loss = model.parse_losses(model.train()(**model.data_preprocessor(batch, True), mode="loss"))[0]
    loss.backward()
    ours = ("rpn_head", "refinement", "soam_head", "window_head")
    assert loss.isfinite()
    assert not [k for k, p in model.named_parameters() if k.startswith(ours) and p.grad is None]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("routes/*.py")), ids=lambda path: path.stem)
def test_a_measured_route_has_the_first_detectors_second_stage(path, small_refiner):
    def shapes(file):
        model = Config.fromfile(file).model
        model.backbone.backbone.init_cfg = None
        if file.stem == "refiner":
            model.refinement = small_refiner
        weights = MODELS.build(model).state_dict()
        return {key: weights[key].shape for key in weights if key.startswith(("neck", "roi_head"))}

    assert shapes(path) == shapes(FOLDER / "routes/mask-rcnn.py") != {}


def test_the_measured_baseline_has_stock_anchors_and_its_control_has_sams_proposals():
    stock = Config.fromfile(FOLDER / "mask-rcnn_r50_fpn_refined_1x_coco.py").model.rpn_head
    baseline, ours, sams = (
        Config.fromfile(FOLDER / f"routes/{name}.py") for name in ("longer", "exported", "sam-grid")
    )
    for field in ("scales", "ratios", "strides"):
        assert baseline.model.rpn_head.anchor_generator[field] == stock.anchor_generator[field]
    for key in ("train_dataloader", "test_dataloader"):
        assert sams[key].dataset.pop("proposal_file") != ours[key].dataset.pop("proposal_file")
    assert sams.to_dict() == ours.to_dict()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*joint*.py")), ids=lambda path: path.stem)
def test_a_joint_refinement_is_the_measured_one(path):
    ours, measured = (
        Config.fromfile(file).model.refinement
        for file in (path, FOLDER / "routes/joint-refinement.py")
    )
    assert (ours.head, ours.superpixels) == (measured.head, measured.superpixels)


@pytest.mark.parametrize("has_masks", [True, False])
def test_a_wrapped_rtmdet_keeps_its_tta(has_masks, route, small_proposer, run_tool, tmp_path):
    config = route("rtmdet-ins_tiny_refined_300e_coco")
    if not has_masks:
        config.model.bbox_head.type = "RTMDetSepBNHead"
        config.model.bbox_head.pop("loss_mask")
        config.model.box_masks = small_proposer
    views = config.tta_pipeline[1].transforms
    views[0] = [{"type": "Resize", "scale": (side, side), "keep_ratio": True} for side in (64, 96)]
    views[2][0].size = (96, 96)
    config.custom_hooks = [{"type": "EMAHook"}]
    fields = {k: v for k, v in config.model.items() if k not in ("refinement", "box_masks")}
    plain = {**fields, "type": fields["detector"]}
    del plain["detector"]
    torch.manual_seed(0)
    torch.save({"state_dict": MODELS.build(copy.deepcopy(plain)).state_dict()}, tmp_path / "w.pth")

    def found(model):
        (tmp_path / "tta.py").write_text(
            "".join(f"{k} = {v!r}\n" for k, v in (config.to_dict() | {"model": model}).items())
        )
        out = tmp_path / "all.pkl"
        run_tool("test.py", tmp_path / "tta.py", tmp_path / "w.pth", "--tta", "--out", out)
        return pickle.loads(out.read_bytes())[0]["pred_instances"]

    wrapped = found(config.model)
    config.test_evaluator.metric = "bbox"

    assert len(wrapped["masks"]) == len(wrapped["scores"]) > 0
    assert wrapped["masks"][0]["size"] == [72, 96]
    if not has_masks:  # which mmdet merges itself
        assert torch.equal(wrapped["bboxes"], found(plain)["bboxes"])


@pytest.mark.parametrize("name", ["mask-rcnn_r50_fpn_refined_1x", "rtmdet-ins_tiny_refined_300e"])
@pytest.mark.parametrize("rescale", [True, False])
def test_the_wrapper_takes_the_plain_checkpoint_and_changes_only_masks(name, rescale, route):
    config, seen = route(f"{name}_coco"), []
    fields = {k: v for k, v in config.model.items() if k not in ("detector", "refinement")}
    torch.manual_seed(0)
    plain = MODELS.build(copy.deepcopy({**fields, "type": config.model.detector}))
    wrapped = MODELS.build(config.model)
    wrapped.load_state_dict(plain.state_dict(), strict=True)
    wrapped.refinement.refine = lambda picture, masks: seen.append(picture) or masks.flip()
    batch = plain.data_preprocessor(first_batch(config))

    with torch.no_grad():
        before, after = (
            model.eval().predict(*copy.deepcopy(batch).values(), rescale)[0].pred_instances
            for model in (plain, wrapped)
        )

    assert seen[0].rgb.shape == (48, 64, 3)  # without RTMDet's padding
    for key in ("labels", "scores", "bboxes"):
        assert len(after[key]) and torch.equal(before[key], after[key])
    assert after.masks.dtype == torch.bool and after.masks.shape == before.masks.shape
    height, width = (72, 96) if rescale else (48, 64)
    assert torch.equal(after.masks[:, :height, :width], before.masks[:, :height, :width].flip(2))


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("rtmdet-ins_tiny_joint-refinement_300e", "refinement"),
        ("faster-rcnn_r50_fpn_attentionmask_1x", "rpn_head"),
    ],
)
def test_an_added_part_trains_from_the_plain_checkpoint_but_is_never_tested_so(
    name, part, route, tmp_path
):
    config = route(f"{name}_coco")
    tensors = MODELS.build(copy.deepcopy(config.model)).state_dict()
    plain = {key: value for key, value in tensors.items() if not key.startswith(part)}
    torch.save({"state_dict": plain}, tmp_path / "plain.pth")
    config.update(load_from=str(tmp_path / "plain.pth"), custom_hooks=[{"type": "EMAHook"}])

    with pytest.raises(InputError, match=f"another model.* {part}"):
        Runner.from_cfg(config).test()
    trained = Runner.from_cfg(config).train().state_dict()

    first = next(iter(plain))
    torch.testing.assert_close(trained[first], plain[first], atol=0.05, rtol=0)


def test_a_joint_refinement_learns_from_the_detectors_features(route):
    config = route("mask-rcnn_r50_fpn_joint-refinement_1x_coco")
    model, passes = MODELS.build(config.model), []
    torch.nn.init.normal_(model.refinement.head.out[-1].weight)  # which starts at zero
    model.backbone.register_forward_hook(lambda *arguments: passes.append(1))
    batch = model.data_preprocessor(first_batch(config, "train_dataloader"), True)

    model(**batch, mode="loss")["loss_superpixels"].backward()

    assert model.backbone.conv1.weight.grad.any() and len(passes) == 1
    assert model.training and model.roi_head.training


def test_a_joint_refinement_trains_in_mixed_precision_on_exact_boxes(route):
    config, seen = route("mask-rcnn_r50_fpn_joint-refinement_1x_coco"), []
    model = MODELS.build(config.model)
    own = model.roi_head.predict
    model.roi_head.predict = lambda *a, **k: seen.extend(found := own(*a, **k)) or found
    batch = model.data_preprocessor(first_batch(config, "train_dataloader"), True)

    with torch.autocast("cpu", torch.bfloat16):
        losses = model(**batch, mode="loss")

    assert losses["loss_superpixels"].isfinite() and seen[0].bboxes.dtype == torch.float32


def test_the_wrapper_names_what_is_no_detector(route, small_refiner):
    config = route("faster-rcnn_r50_fpn_attentionmask_1x_coco")
    wrapper = {"type": "RefinedDetector", "detector": "FasterRCNN", "refinement": small_refiner}
    with pytest.raises(InputError, match="must name a detector"):
        MODELS.build(config.model | wrapper | {"detector": "FPN"})


def test_the_second_stage_gets_each_sources_budget_in_the_inputs_pixels(route):
    config, seen = route("faster-rcnn_r50_fpn_mixed_1x_coco"), []
    config.test_dataloader.dataset.pipeline[1].scale = (192, 192)
    model = MODELS.build(config.model)
    own = model.roi_head.predict
    model.roi_head.predict = lambda x, boxes, *a, **k: seen.extend(boxes) or own(x, boxes, *a, **k)

    predict(model, first_batch(config))

    assert len(seen[0]) == 7 and not any("proposer" in key for key in model.state_dict())
    # Boxes of masks lie on the photograph's pixels, which are 2 x 2 in the input.
    assert not (seen[0].bboxes[:4] % 2).any() and (seen[0].bboxes[4:] % 2).any()


def test_loaded_proposals_take_the_frozen_models_place(route):
    config, seen = route("faster-rcnn_r50_fpn_mixed_1x_coco"), []
    model, batch = MODELS.build(config.model | {"proposer": None}), first_batch(config)
    with pytest.raises(InputError, match="LoadProposals"):
        predict(model, batch)
    own = model.roi_head.predict
    model.roi_head.predict = lambda x, boxes, *a, **k: seen.extend(boxes) or own(x, boxes, *a, **k)
    for sample in batch["data_samples"]:
        sample.proposals = InstanceData(bboxes=torch.tensor([[1, 2, 3, 4.0]]), scores=torch.ones(1))

    predict(model, batch)

    assert len(seen[0]) == 4 and seen[0].bboxes[0].tolist() == [1, 2, 3, 4]


def test_the_rpns_budget_goes_to_boxes_that_are_new():
    boxes = torch.tensor([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10.0]])
    ours = InstanceData(bboxes=boxes[:2], scores=torch.tensor([0.1, 0.2]))
    rpn = InstanceData(bboxes=boxes[1:] + 0.5, scores=torch.tensor([0.9, 0.7, 0.8]))

    mixed = mix_proposals(rpn, ours, {"rpn": 1, "sampfx": 1}, 0.7)

    assert mixed.bboxes[:, 0].tolist() == [20, 60.5]
    assert len(mix_proposals(rpn, ours[:0], {"rpn": 9, "sampfx": 9}, 0.7)) == 3


def test_without_masks_the_proposal_stage_learns_filled_boxes(route):
    config, seen = route("faster-rcnn_r50_fpn_attentionmask_1x_coco"), []
    model = MODELS.build(config.model)
    own = model.rpn_head.soam_head.loss
    model.rpn_head.soam_head.loss = lambda *given: seen.extend(given[2]) or own(*given)

    model(**model.data_preprocessor(first_batch(config, "train_dataloader"), True), mode="loss")

    masks = seen[0].masks
    assert len(masks) == 2 and np.abs(masks.boxes - seen[0].boxes).max() <= 0.5
    assert (masks.areas == np.prod(masks.boxes[:, 2:] - masks.boxes[:, :2], 1)).all()


def test_missing_levels_are_pooled_from_the_nearest_map():
    maps = [
        torch.full((1, 2, 384 // stride, 384 // stride), stride) * 1.0 for stride in (8, 16, 64)
    ]

    pyramid = AnyPyramid([8, 24, 32, 128], 2, [8, 16, 64])(maps)

    assert [item.shape[-1] for item in pyramid.maps] == [48, 16, 12, 3]
    assert [item.mean() for item in pyramid.maps] == [8, 8, 16, 64] and pyramid.fine_stride == 8
    with pytest.raises(InputError, match="multiple"):
        AnyPyramid([4], 2, [8, 16])
    with pytest.raises(InputError, match="do not fit"):
        AnyPyramid([8], 2)(maps)
