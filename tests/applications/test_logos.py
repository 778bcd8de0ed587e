import math

import pytest
import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.structures import InstanceData
from torchvision.ops import box_iou, roi_align

from sampfx.applications.logo_classifier import crop_boxes, sample_boxes
from sampfx.errors import InputError


@MODELS.register_module()
class DiscFinder(BaseDetector):
    """Boxes of a class of its own: each disc twice, and better still a corner of plain ground."""

    extract_feat = loss = _forward = None

    def __init__(self, data_preprocessor, **fields):
        super().__init__(data_preprocessor)

    def predict(self, inputs, samples, rescale):
        boxes = [[0.7 * inputs.shape[3], 0, inputs.shape[3], 0.3 * inputs.shape[2]]]
        for channel in (0, 2):
            ys, xs = torch.nonzero(inputs[0, channel] > 1).T
            boxes += [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]] * 2
        scores, labels = torch.linspace(1, 0.6, 5), torch.full([5], 9)
        samples[0].pred_instances = InstanceData(
            bboxes=torch.tensor(boxes), scores=scores, labels=labels
        )
        return samples


@pytest.fixture
def logos(boxed_discs, monkeypatch):
    monkeypatch.setenv("SAMPFX_LOGOS_ROOT", str(boxed_discs))


def test_crops_equal_roi_align_and_turn():
    image = torch.rand(3, 90, 120, generator=torch.Generator().manual_seed(0))
    boxes = torch.tensor([[10.0, 20, 100, 50], [30, 30, 70, 70]])
    expected = roi_align(image[None], [boxes], 64, sampling_ratio=2, aligned=True)
    torch.testing.assert_close(crop_boxes(image, boxes), expected, atol=1e-4, rtol=0)
    turned = crop_boxes(image, boxes[1:], torch.tensor([math.pi / 2]))
    torch.testing.assert_close(turned, expected[1:].rot90(1, (2, 3)), atol=1e-4, rtol=0)


def test_background_boxes_avoid_logos_and_ignored_regions():
    torch.manual_seed(0)
    known = torch.tensor([[10.0, 10, 50, 40], [60, 50, 100, 90]])
    boxes, gt_indices = sample_boxes(known[:1], known[1:], (100, 120), (20, 50))
    assert gt_indices.tolist() == [0] * 20 + [-1] * 50
    assert box_iou(boxes[:20], known[:1]).median() > 0.6 and box_iou(boxes[20:], known).max() <= 0.3
    assert sample_boxes(known[:0], known[:0], (100, 120), (4, 2))[1].tolist() == [-1, -1]


@pytest.mark.parametrize("name", ["bianco", "inception-v3", "resnet50", "vgg19"])
def test_the_other_classifiers_of_the_thesis_take_the_crops(name, repo_root):
    config = Config.fromfile(repo_root / f"configs/logos/table9_6/{name}.py").model.classifier
    with torch.device("meta"):
        assert MODELS.build(config)(torch.zeros(2, 3, 64, 64)).shape == (2, config.num_classes + 1)


def test_the_classifier_learns_to_rescore_another_detectors_boxes(logos, small_runner, tmp_path):
    torch.save({"state_dict": {"unused": torch.zeros(1)}}, tmp_path / "none.pth")
    changes = {
        "model.proposer": "DiscFinder",
        "model.proposer_checkpoint": str(tmp_path / "none.pth"),
        "model.classifier.widths": (8, 8, 8, 8),
        "model.classifier.dropout": 0.0,
        "train_dataloader.batch_size": 2,
    }
    runner = small_runner("logos/logo-detector_tiny_logos.py", steps=40, **changes)
    runner.train()
    assert runner.test()["coco/bbox_mAP_75"] == 1
    nothing = InstanceData(bboxes=torch.zeros(0, 4), scores=torch.zeros(0))
    assert len(runner.model.classify(torch.zeros(3, 9, 9), nothing)) == 0


def test_both_steps_train_and_the_result_tests_on_tiles(logos, small_runner, tmp_path):
    first = small_runner("logos/attentionmask_r50_24-128_17e_logos.py", side=384).train()
    (tmp_path / "run/iter_2.pth").rename(tmp_path / "proposer.pth")
    changes = {"model.proposer_checkpoint": None, "train_dataloader.batch_size": 1}
    with pytest.raises(InputError, match="proposer_checkpoint"):
        small_runner("logos/logo-detector_r50_logos.py", **changes).train()
    changes["model.proposer_checkpoint"] = str(tmp_path / "proposer.pth")
    small_runner("logos/logo-detector_r50_logos.py", **changes).train()

    changes = {"load_from": str(tmp_path / "run/iter_2.pth"), "test_dataloader.dataset.indices": 1}
    more_classes = changes | {"model.classifier.num_classes": 9}
    with pytest.raises(InputError, match="another model.*classifier"):
        small_runner("logos/logo-detector_r50_logos.py", **more_classes).test()
    runner, passes = small_runner("logos/tiled-logo-detector_r50_logos.py", **changes), []
    runner.model.classifier.register_forward_hook(lambda _, crops, out: passes.append(len(out)))
    assert "proposals/box_AR@1" in runner.test()
    assert len(passes) == 10 and max(passes) <= 10
    stored = {k: v for k, v in runner.model.state_dict().items() if not k.startswith("classifier.")}
    torch.testing.assert_close(stored, first.state_dict(prefix="proposer."))
