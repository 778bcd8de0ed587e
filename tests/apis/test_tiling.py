import json

import numpy as np
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config, DefaultScope
from PIL import Image

import sampfx
from sampfx.cli import main
from sampfx.errors import InputError

# At 160 pixels the first vanishes. The second lies on a tile's edge, and no tile holds the third.
BOXES = [[401, 21, 403, 23], [150, 40, 170, 60], [40, 200, 400, 240]]
TILED = """
model.update(type="TiledDetector", detector="RedRegions", tiling=dict(size=160, pipeline=pipeline))
test_dataloader = dict(dataset=dict(type="ProposalDataset", pipeline=[pipeline[0], pipeline[-1]]))
"""


@pytest.fixture
def large():
    image = np.zeros((320, 640, 3), np.uint8)
    for (left, top, right, bottom), red in zip(BOXES, (255, 230, 200), strict=True):
        image[top:bottom, left:right, 0] = red
    return image


def test_a_config_that_shrinks_a_photograph_says_so_once(model_files, large, caplog):
    proposer = sampfx.Proposer(*model_files)
    assert proposer(large).boxes[:2].tolist() != BOXES[:2] and len(proposer(large)) == 4
    assert caplog.text.count("640x320 is shrunk to 160 pixels: --tile") == 1


def test_tiles_find_each_object_once_and_whole(model_files, large):
    proposals = sampfx.Proposer(*model_files, tile=160)(large)
    assert proposals.boxes.tolist() == proposals.compact.boxes.tolist() == BOXES
    np.testing.assert_array_equal(proposals[:2].masks.any(0), large[..., 0] > 200)
    assert len(sampfx.Proposer(*model_files, tile=160)(0 * large)) == 0


def test_a_shipped_model_tiles_a_large_photograph_unasked(model_files, large, monkeypatch, caplog):
    monkeypatch.setattr("sampfx.apis.backends.find_model", lambda *_: model_files)
    assert sampfx.Proposer()(large).boxes.tolist() == BOXES
    assert "tiles of 160" in caplog.text
    assert BOXES[0] not in sampfx.Proposer(tile=0)(large).boxes.tolist()
    assert sampfx.Proposer().fingerprint() != sampfx.Proposer(tile=0).fingerprint()


def test_a_shipped_model_looks_closer_at_a_dense_scene_alone(model_files, monkeypatch):
    config = model_files[0]
    config.write_text(config.read_text().replace("max_per_img=4", "max_per_img=1000"))
    monkeypatch.setattr("sampfx.apis.backends.find_model", lambda *_: model_files)
    without_closer_look = sampfx.Proposer()
    config.write_text(config.read_text().replace("=1000", "=1000, closer_look=dict(tiles=1)"))
    cell = np.zeros((20, 24, 3), np.uint8)
    cell[8:14, 3:9, 0] = cell[8:14, 14:20, 0] = 255
    dense, proposer, passes = np.tile(cell, (8, 10, 1)), sampfx.Proposer(), []
    proposer.model.data_preprocessor.register_forward_hook(lambda *_: passes.append(1))
    assert len(proposer(dense).objects()) == 160 and len(passes) == 1 + 4
    assert len(proposer(dense[:60, :120]).objects()) == 30 and len(passes) == 6
    for count, untiled in enumerate([sampfx.Proposer(tile=0), without_closer_look], 7):
        untiled.model.data_preprocessor.register_forward_hook(lambda *_: passes.append(1))
        assert len(untiled(dense)) and len(passes) == count
    proposer.backend.on_cpu = False  # in batches
    assert [len(found.objects()) for found in proposer.map([dense, dense[:60, :120]])] == [160, 30]


def test_the_scale_sets_the_size_at_which_tiles_are_seen(model_files, large):
    proposer, shapes = sampfx.Proposer(*model_files, tile=320, tile_scale=2), []
    proposer.model.data_preprocessor.register_forward_hook(
        lambda module, given, batch: shapes.append(batch["inputs"].shape[2:])
    )
    proposer(large)
    assert shapes == [(640, 640)] * 3 + [(80, 160)]


def test_the_command_tiles(model_files, large, tmp_path, capsys):
    Image.fromarray(large).save(tmp_path / "large.png")
    command = ["propose", tmp_path / "large.png", "-o", tmp_path / "out", "--no-pictures"]
    command = [*map(str, [*command, "--model", model_files[0], "--checkpoint", model_files[1]])]
    assert main([*command, "--tile", "160"]) == 0
    assert json.loads((tmp_path / "out/proposals.json").read_text())[0]["bbox"] == [401, 21, 2, 2]
    for wrong in (["--tile", "3"], ["--tile-scale", "2"], ["--tile", "160", "--tile-scale", "0"]):
        assert main([*command, *wrong]) == 2
        assert "tile" in capsys.readouterr().err


def test_a_tiled_config_takes_the_plain_checkpoint(model_files, large):
    model_files[0].write_text(model_files[0].read_text() + TILED)
    assert sampfx.Proposer(*model_files)(large).boxes.tolist() == BOXES
    assert BOXES[0] not in sampfx.Proposer(*model_files, tile=0)(large).boxes.tolist()

    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(Config.fromfile(model_files[0]).model)
    model.load_state_dict({"threshold": torch.tensor([100.0])})
    pixels = torch.from_numpy(large).permute(2, 0, 1).flip(0)
    batch = {
        "inputs": [pixels],
        "data_samples": [DetDataSample(metainfo={"ori_shape": (320, 640)})],
    }
    assert model.val_step(batch)[0].pred_instances.bboxes.tolist() == BOXES
    with pytest.raises(InputError, match="take Resize out"):
        model.test_step({**batch, "inputs": [pixels[:, ::2, ::2]]})


@pytest.mark.filterwarnings("ignore")
def test_mask_rcnn_runs_tiled_through_mmdets_own_functions(tmp_path):
    (tmp_path / "tiled.py").write_text("""
_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
load, pack = dict(type="LoadImageFromFile"), dict(type="PackDetInputs")
pipeline = [load, dict(type="Resize", scale=(64, 64)), pack]
model = dict(
    type="TiledDetector",
    detector="MaskRCNN",
    tiling=dict(size=48, pipeline=pipeline, max_per_img=5),
    backbone=dict(depth=18, base_channels=8),
    neck=dict(in_channels=[8, 16, 32, 64]),
    roi_head=dict(bbox_head=dict(fc_out_channels=16), mask_head=dict(num_convs=0)),
    test_cfg=dict(rpn=dict(max_per_img=4), rcnn=dict(score_thr=0.0, max_per_img=4)),
)
test_dataloader = dict(dataset=dict(pipeline=[load, pack]))
""")
    torch.manual_seed(0)
    model = init_detector(str(tmp_path / "tiled.py"), device="cpu")
    image = np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)
    found = inference_detector(model, image).pred_instances
    assert found.masks.to_ndarray().shape == (5, 48, 80) and found.labels.max() > 0
    assert (found.scores.diff() <= 0).all()
