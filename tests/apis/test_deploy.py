"""Untrained models on small images: the graph must follow its model whatever the weights are."""

import json
from unittest.mock import patch

import cv2
import numpy as np
import onnx
import pytest
import skimage.data
import torch
from mmcv.transforms import Resize as MmcvResize
from mmdet.registry import MODELS
from mmengine import DefaultScope
from PIL import Image
from timm.models.hieradet_sam2 import HieraDet

import sampfx
import sampfx.plugin
from sampfx.apis import deployment
from sampfx.apis.deployment import deploy
from sampfx.apis.explanations import explain
from sampfx.cli import main
from sampfx.errors import InputError
from sampfx.inference.backends.manifest import Resize
from sampfx.io.configs import read_config, storable_config
from sampfx.io.weights import read_weights, save_weights
from sampfx.models.classifiers.mask_features import LOG_SIZE

PHOTO = cv2.resize(skimage.data.astronaut(), (150, 110), interpolation=cv2.INTER_AREA)
LOAD, PACK = {"type": "LoadImageFromFile"}, {"type": "PackDetInputs"}
PIPELINE = [LOAD, {"type": "Resize", "scale": (192, 192), "keep_ratio": True}, PACK]
MODERN = {
    "model.window_head.kinds": True,
    "model.window_head.second_looks": 10,
    "model.test_cfg.windows_per_mask": 2,
    "model.test_cfg.alternatives": 6,
    "model.test_cfg.zoom": 1,
    "test_dataloader.dataset.pipeline": PIPELINE,
}


def whole_model(path, name, changes=None):
    config = read_config(f"sampfx::quick/{name}_shapes.py")
    config.merge_from_dict(changes or {})
    if name == "sampfx":  # as the default model, without superpixels
        config.model.type = "AttentionMask"
        for field in ("superpixels", "superpixel_maps", "refinement_head"):
            del config.model[field]
    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmdet"):
        tensors = MODELS.build(config.model).state_dict()
    # Layers that start at zero would give every window one score.
    noisy = {
        name: item + 0.03 * torch.randn_like(item) if item.is_floating_point() else item
        for name, item in tensors.items()
    }
    save_weights(path, noisy, {"config": storable_config(config)})
    return path


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    """The default model's parts, and the file that the command makes of them."""
    folder = tmp_path_factory.mktemp("deploy")
    model = whole_model(folder / "mine.safetensors", "sampfx", MODERN)
    assert main(["deploy", "--model", str(model), "-o", str(folder / "mine.onnx")]) == 0
    return model, folder / "mine.onnx"


def assert_same(found, wanted):
    assert len(found) == len(wanted) > 0
    np.testing.assert_allclose(found.scores, wanted.scores, atol=2e-3)
    assert np.quantile(found.compact.iou(wanted.compact).max(1), 0.1) > 0.97


@pytest.mark.parametrize(
    ("options", "photo"),
    [
        ({}, PHOTO),
        ({"top": 7}, PHOTO.transpose(1, 0, 2)),
        ({"refine": False}, PHOTO[:20]),
        ({"top": 20}, cv2.resize(PHOTO, (300, 220))),
        ({"tile": 110, "tile_scale": 1.5, "top": 20}, PHOTO),
    ],
)
def test_the_file_gives_its_models_proposals(modern, options, photo):
    original, deployed = (sampfx.Proposer(file, **options) for file in modern)
    assert_same(deployed(photo), original(photo))


def test_a_file_of_format_1_gets_the_further_counts_that_its_graph_takes(modern, tmp_path):
    graph = onnx.load(modern[1])
    settings = json.loads(graph.metadata_props[0].value) | {"version": 1, "tiles_large": True}
    del settings["test_cfg"]["zoom"]
    settings["test_cfg"]["closer_look"] = {"tiles": 2}
    *first, last = settings["budget"].items()
    settings["budget"] = dict([*first, ("tiles", 2), ("tile_windows", 130), last])
    graph.metadata_props[0].value = json.dumps(settings)
    onnx.save(graph, tmp_path / "old.onnx")
    proposer = sampfx.Proposer(tmp_path / "old.onnx", refine=False)
    with patch(f"{type(proposer.backend).__module__}.run_session", side_effect=KeyError) as run:
        pytest.raises(KeyError, proposer, PHOTO)
    assert (
        run.call_args.kwargs["budget"][4:].tolist() == [2, 130, 1] and proposer.zoom.max_scale == 1
    )


def test_a_classifier_deploys_with_its_classes_and_threshold(tmp_path):
    # Three stages, the pyramid, and the third stage again.
    head = {"type": "ProposalClassifier", "in_channels": 56 + 24 + 32, "components": 4}
    settings = {"model.test_cfg.category_ids": [7, 3], "model.test_cfg.object_score": 0.1}
    settings["model.classifier"] = head | {"num_centres": 5, "num_classes": 2}
    model = whole_model(tmp_path / "mine.safetensors", "sampfx", MODERN | settings)
    stored = read_weights(model)
    # Large masks are of the first class.
    stored["state_dict"]["classifier.weight"][5 + LOG_SIZE, 2] = 10
    stored["state_dict"]["classifier.bias"][2] = -30
    meta = stored["meta"] | {"dataset_meta": {"classes": ["large", "small"]}}
    save_weights(model, stored["state_dict"], meta)
    deploy(model, None, tmp_path / "mine.onnx", refine=False)
    found, wanted = (
        sampfx.Proposer(file, refine=False)(PHOTO) for file in (tmp_path / "mine.onnx", model)
    )
    assert_same(found, wanted)
    assert (found.classes, found.threshold) == (("large", "small"), 0.1)
    ids = [sorted(record["category_id"] for record in item.to_coco()) for item in (found, wanted)]
    assert ids[0] == ids[1] and set(ids[0]) == {3, 7}


def test_the_papers_heads_deploy_with_their_tiles(tmp_path):
    tiled = {"type": "TiledDetector", "detector": "AttentionMask"}
    tiled["tiling"] = {"size": (100, 110), "pipeline": PIPELINE, "max_per_img": 30}
    model = whole_model(tmp_path / "tiled.safetensors", "attentionmask", {"model": tiled})
    deploy(model, None, tmp_path / "tiled.onnx")
    found = sampfx.Proposer(tmp_path / "tiled.onnx")(PHOTO)
    assert_same(found, sampfx.Proposer(model)(PHOTO))
    assert {node.domain for node in onnx.load(tmp_path / "tiled.onnx").graph.node} == {""}


def test_no_product_transposes_its_weight(modern):
    """The quantiser of ONNX Runtime up to 1.23 would transpose a shared one for each use."""
    nodes = onnx.load(modern[1]).graph.node
    assert not any(item.name == "transB" and item.i for node in nodes for item in node.attribute)


@pytest.fixture
def narrow_sam(tmp_path, monkeypatch):
    def narrow(*_, **__):
        return HieraDet(embed_dim=16, stages=(1, 1, 3, 1), global_att_blocks=(4,))

    monkeypatch.setattr("timm.create_model", narrow)
    encoder = {"_delete_": True, "type": "SAM2Encoder", "repo": "", "revision": ""}
    changes = {"model.backbone": encoder, "model.neck.in_channels": [32, 64, 256, 256]}
    changes |= {"model.data_preprocessor.pad_size_divisor": 32, "model.test_cfg.nms": None}
    return whole_model(tmp_path / "sam.safetensors", "sampfx", changes)


@pytest.mark.parametrize(
    ("ending", "change", "message"),
    [("_zero_point", lambda x: x[:3], "fails"), ("_scale", lambda x: -30 * x, "differs")],
)
def test_a_file_that_fails_or_differs_is_not_written(
    narrow_sam, tmp_path, monkeypatch, ending, change, message
):
    def spoil(file, part):
        quantise(file, part)
        graph = onnx.load(file)
        for item in graph.graph.initializer:
            if item.name.endswith(ending):
                values = change(onnx.numpy_helper.to_array(item))
                item.CopyFrom(onnx.numpy_helper.from_array(values, item.name))
        onnx.save(graph, file)

    quantise, out = deployment._quantise, tmp_path / "sam.onnx"
    monkeypatch.setattr(deployment, "_quantise", spoil)
    out.write_bytes(b"earlier")
    with pytest.raises(InputError, match=f"nothing was written, as the graph {message}"):
        deploy(narrow_sam, None, out, refine=False, overwrite=True)
    assert out.read_bytes() == b"earlier"


def test_sams_encoder_is_deployed_in_int8(narrow_sam, tmp_path):
    model = narrow_sam
    (tmp_path / "sam.onnx").touch()
    deploy(model, None, tmp_path / "sam.onnx", refine=False, overwrite=True)
    weights = onnx.load(tmp_path / "sam.onnx").graph.initializer
    # Four layers in each of the six blocks, three that widen, and none of the heads.
    assert sum(item.data_type == item.INT8 and len(item.dims) == 2 for item in weights) == 4 * 6 + 3
    found, wanted = (
        sampfx.Proposer(file, refine=False)(PHOTO)[:20] for file in (tmp_path / "sam.onnx", model)
    )
    np.testing.assert_allclose(found.scores, wanted.scores, rtol=0.02)
    assert np.median(found.compact.iou(wanted.compact).max(1)) > 0.9


def test_the_command_runs_it_without_torch(modern, tmp_path, run_python):
    Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    program = """
import sys
from sampfx.cli import main
assert main(sys.argv[1:]) == 0
assert not {"torch", "mmdet", "mmengine", "mmcv", "onnx", "matplotlib"} & set(sys.modules)
"""
    arguments = tmp_path / "photo.png", "-o", tmp_path / "out", "--model", modern[1], "--top", 3
    run_python("-c", program, "propose", *arguments)
    written = json.loads((tmp_path / "out/proposals.json").read_text())
    wanted = sampfx.Proposer(modern[1], top=3)(PHOTO).scores
    np.testing.assert_allclose([record["score"] for record in written], wanted, atol=1e-3)


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("on_cpu", [True, False])
def test_a_stream_gives_what_single_calls_give(modern, which, on_cpu, monkeypatch):
    proposer = sampfx.Proposer(modern[which], top=10)
    monkeypatch.setattr(proposer.backend, "on_cpu", on_cpu)  # False takes a GPU's way
    monkeypatch.setattr(proposer.backend, "cores", lambda: 2)
    photos = [PHOTO, PHOTO[:60], PHOTO[::-1], PHOTO[:, ::-1], PHOTO[50:]]
    for found, photo in zip(proposer.map(iter(photos), batch_size=2), photos, strict=True):
        assert_same(found, proposer(photo))


def test_what_no_graph_can_hold_is_refused(tmp_path, model_files):
    out = tmp_path / "model.onnx"
    with pytest.raises(InputError, match="not a RedRegions"):
        deploy(*model_files, out)
    papers = whole_model(tmp_path / "papers.safetensors", "superpixel-attentionmask")
    with pytest.raises(InputError, match="refines on superpixels"):
        deploy(papers, None, out)
    padded = {"test_dataloader.dataset.pipeline": [LOAD, {"type": "Pad", "size": (9, 9)}, PACK]}
    with pytest.raises(InputError, match="cannot do .*Pad"):
        deploy(whole_model(papers, "attentionmask", padded), None, out)
    assert not out.exists()


def test_an_operator_that_onnx_lacks_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.Tensor.sigmoid", lambda x: torch.special.erfcx(x))
    with pytest.raises(InputError, match="no graph can hold.*erfcx"):
        deploy(whole_model(tmp_path / "m.safetensors", "attentionmask"), None, tmp_path / "m.onnx")


def test_explain_asks_for_the_model_itself(modern):
    with pytest.raises(InputError, match="not the ONNX file"):
        explain(sampfx.Proposer(modern[1], tile=0), np.zeros((8, 8, 3), np.uint8))


def test_other_files_are_neither_run_nor_replaced(modern, tmp_path):
    other, graph = tmp_path / "other.onnx", onnx.load(modern[1])
    del graph.metadata_props[:]
    cut = modern[1].read_bytes()[:999]
    for content, message in ((graph.SerializeToString(), "not written by"), (cut, "truncated")):
        other.write_bytes(content)
        with pytest.raises(InputError, match=f"other.onnx .*{message}"):
            sampfx.Proposer(other)
        with pytest.raises(InputError, match="--overwrite"):
            deploy(modern[0], None, other)
        assert other.read_bytes() == content


def test_an_earlier_deployment_is_kept(modern):
    model, file = modern
    before = file.stat().st_mtime_ns
    assert main(["deploy", "--model", str(model), "-o", str(file)]) == 2
    assert file.stat().st_mtime_ns == before


@pytest.mark.parametrize("field", ["test_cfg", "tiling"])
@pytest.mark.parametrize("entry", [{"nms": {"type": "numpy.savez"}}, {"resize_type": "os.abort"}])
def test_the_metadata_holds_only_listed_fields(modern, tmp_path, field, entry):
    graph = onnx.load(modern[1])
    settings = json.loads(graph.metadata_props[0].value)
    settings[field] |= entry
    graph.metadata_props[0].value = json.dumps(settings)
    onnx.save(graph, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=f"other.onnx.*{field}.*a stored config may"):
        sampfx.Proposer(tmp_path / "other.onnx")


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": (133, 80), "keep_ratio": True},
        {"scale": (50, 70), "keep_ratio": False},
        {"scale_factor": (1.7, 1.7), "keep_ratio": True},
    ],
)
def test_the_host_resizes_as_mmcv_does(settings):
    for size in [(1, 900), (900, 1), *np.random.default_rng(0).integers(1, 300, (40, 2)).tolist()]:
        resized = MmcvResize(**settings)({"img": np.zeros((*size, 3), np.uint8)})["img"]
        assert Resize(**settings).size(*size) == resized.shape[:2]
