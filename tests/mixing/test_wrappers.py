"""What every wrapper promises, on a small Mask R-CNN."""

import copy
import pickle

import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.runner.checkpoint import get_state_dict, load_checkpoint

import sampfx
from sampfx.errors import InputError
from sampfx.models.wrappers.whole_weights import load_whole

LOAD, PACK = {"type": "LoadImageFromFile"}, {"type": "PackDetInputs"}
TILING = {"size": 48, "pipeline": [LOAD, {"type": "Resize", "scale": (64, 64)}, PACK]}
PLAIN = """
_base_ = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
model = dict(
    backbone=dict(depth=18, base_channels=8, init_cfg=None),
    neck=dict(in_channels=[8, 16, 32, 64]),
    roi_head=dict(bbox_head=dict(fc_out_channels=16), mask_head=dict(num_convs=0)),
    test_cfg=dict(rpn=dict(max_per_img=4), rcnn=dict(score_thr=0.0, max_per_img=4)),
)
"""


@pytest.fixture(scope="module")
def plain_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("wrappers") / "plain.py"
    path.write_text(PLAIN)
    return Config.fromfile(path)


@pytest.fixture
def plain(plain_config):
    torch.manual_seed(0)
    return MODELS.build(copy.deepcopy(plain_config.model)).eval()


@pytest.fixture
def nested(plain_config, small_refiner):
    config = copy.deepcopy(plain_config)
    refined = {"type": "RefinedDetector", "detector": "MaskRCNN", "refinement": small_refiner}
    config.model.update(type="TiledDetector", detector=refined, tiling=TILING)
    config.test_dataloader.dataset.pipeline = [LOAD, PACK]
    return config


def test_a_tiled_refined_mask_rcnn_pickles_and_loads_the_plain_checkpoint(plain, nested, tmp_path):
    torch.save({"state_dict": plain.state_dict()}, tmp_path / "plain.pth")
    model = copy.deepcopy(pickle.loads(pickle.dumps(MODELS.build(nested.model))))

    load_checkpoint(model, str(tmp_path / "plain.pth"), strict=True)
    model.load_state_dict(plain.state_dict(), strict=True)

    assert model.refinement.model.test_cfg.max_change == 1
    assert torch.equal(model.backbone.conv1.weight, plain.backbone.conv1.weight)
    for saved in (model.state_dict(), get_state_dict(model)):
        assert [*saved] == [*plain.state_dict()] and saved._metadata["backbone.bn1"]["version"] == 2
        torch.testing.assert_close(saved, plain.state_dict())
    assert [*dict(model.named_parameters())] == [*dict(plain.named_parameters())]
    assert [*model.state_dict(prefix="module.")] == [*plain.state_dict(prefix="module.")]


@pytest.mark.filterwarnings("ignore")
def test_it_predicts_alike_through_mmdet_and_the_proposer(plain, nested, tmp_path):
    files = str(tmp_path / "nested.py"), str(tmp_path / "plain.pth")
    parts = (
        f"{key} = {nested.to_dict()[key]}" for key in ("model", "test_dataloader", "visualizer")
    )
    (tmp_path / "nested.py").write_text("\n".join(parts))
    torch.save({"state_dict": plain.state_dict(), "meta": {}}, files[1])
    bgr = np.random.default_rng(0).integers(0, 256, (48, 80, 3), np.uint8)
    inferencer, refined = DetInferencer(*files, device="cpu", show_progress=False), []
    own = inferencer.model.refinement.refine
    inferencer.model.refinement.refine = lambda *given: refined.append(1) or own(*given)

    found = inferencer(bgr, return_datasamples=True)["predictions"][0].pred_instances

    assert len(refined) == 3 and len(found)  # two tiles and the whole image
    proposals = sampfx.Proposer(*files, device="cpu")(bgr[..., ::-1])
    np.testing.assert_array_equal(proposals.masks, found.masks.numpy())


def test_a_checkpoint_that_lacks_a_tensor_is_refused_through_wrappers(plain, nested):
    tensors = {key: value for key, value in plain.state_dict().items() if "num_batches" not in key}
    model = MODELS.build(nested.model)
    load_whole(model, tensors)
    del tensors["rpn_head.rpn_cls.bias"]
    with pytest.raises(InputError, match="1 of the .* of MaskRCNN.*rpn_cls.bias"):
        load_whole(model, tensors)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"detector": "FPN"}, "detector's class"),
        ({"detector": {"type": "MaskRCNN", "neck": None}}, "neck is given both"),
        ({"type": "RefinedDetector", "detector": {"type": "TiledDetector"}}, "outermost"),
        ({"tiling": TILING | {"overlaps": 0.5}}, "overlaps"),
        ({"tiling": TILING | {"batch_size": 0}}, "counts from 1"),
        ({"refinment": {}}, "refinment"),
    ],
)
def test_a_field_that_would_have_no_effect_is_an_error(nested, change, message):
    with pytest.raises((InputError, TypeError), match=message):
        MODELS.build(dict(nested.model) | change)
