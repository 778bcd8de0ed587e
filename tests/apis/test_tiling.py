import json

import cv2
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


def discs(across, pitch=22):
    cell = np.full((pitch, pitch, 3), 220, np.uint8)
    cv2.circle(cell, (pitch // 2, pitch // 2), 7, (150, 60, 50), -1, cv2.LINE_AA)
    return np.tile(cell, (across, across, 1))


def test_a_shipped_model_counts_more_objects_than_its_usual_budget():
    proposer, image = sampfx.Proposer("sampfx-fast"), discs(40)
    assert len(proposer(image).objects()) == pytest.approx(1600, rel=0.03)
    examples = [[3, 3, 19, 19], [223, 443, 239, 459], [663, 113, 679, 129]]
    assert len(proposer(image, like=examples)) == pytest.approx(1600, rel=0.03)
    assert proposer.fingerprint() != sampfx.Proposer("sampfx-fast", tile=0).fingerprint()


def test_tile_0_takes_the_whole_view_alone(large):
    proposer, passes = sampfx.Proposer("sampfx-fast", top=10, tile=0), []
    proposer.model.neck.register_forward_hook(lambda *_: passes.append(1))
    assert len(proposer(np.tile(large, (4, 4, 1)))) == 10 and len(passes) == 1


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
