import numpy as np
import pytest
import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from skimage import draw

from sampfx.models.wrappers.box_masks import BoxMasks

PREPROCESSOR = dict(type="DetDataPreprocessor", mean=[100] * 3, std=[50] * 3, pad_size_divisor=64)
# In the photograph: an ellipse under two labels, another, and a box outside.
BOXES = torch.tensor([[60, 10, 120, 50], [60, 10, 120, 50], [10, 40, 50, 80], [200, 0, 220, 9.0]])


class GivenBoxes(BaseDetector):
    extract_feat = loss = _forward = None

    def predict(self, inputs, samples, rescale=True):
        for sample in samples:
            boxes = sample.boxes * (1 if rescale else 2)
            order = torch.arange(len(boxes))
            sample.pred_instances = InstanceData(bboxes=boxes, labels=order, scores=0.5**order)
        return samples


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The default model at a small size."""
    file = tmp_path_factory.mktemp("prompted") / "small.py"
    file.write_text(
        '_base_ = "sampfx::sampfx/sampfx-tiny.py"\n'
        "_base_.test_dataloader.dataset.pipeline[1].scale = (288, 288)\n"
    )
    return str(file)


def test_a_detector_of_boxes_gets_a_mask_for_each(config, small_refiner, monkeypatch):
    monkeypatch.setitem(MODELS.module_dict, "GivenBoxes", GivenBoxes)
    parts = dict(refinement=small_refiner, box_masks=dict(config=config))
    model = dict(type="RefinedDetector", detector="GivenBoxes", data_preprocessor=PREPROCESSOR)
    model = MODELS.build(model | parts).eval()
    keys = list(model.state_dict())
    truth = np.zeros((3, 180, 280), bool)
    truth[0][draw.ellipse(59.5, 179.5, 40, 60)] = truth[2][draw.disk((119.5, 59.5), 40)] = True
    truth[1] = truth[0]
    pixels = torch.from_numpy(np.uint8([230 - 200 * truth[0], 230 - 200 * truth[2], 0 * truth[0]]))
    shapes = dict(ori_shape=(90, 140), img_shape=(180, 280), scale_factor=(2.0, 2.0))

    for rescale, wanted in ((True, truth[:, ::2, ::2]), (False, truth)):
        samples = [DetDataSample(metainfo=shapes, boxes=boxes) for boxes in (BOXES[:0], BOXES)]
        batch = model.data_preprocessor({"inputs": [pixels] * 2, "data_samples": samples})
        none, found = (item.pred_instances for item in model.predict(*batch.values(), rescale))
        assert none.masks.shape == (0, *wanted.shape[1:]) and not found.masks[3].any()
        masks = found.masks[:3].numpy()
        assert ((masks & wanted).sum((1, 2)) / (masks | wanted).sum((1, 2))).min() > 0.85
        assert torch.equal(found.bboxes, BOXES * (1 if rescale else 2))
        assert found.labels.tolist() == [0, 1, 2, 3] and list(model.state_dict()) == keys


def test_a_sure_box_takes_the_decoder_and_its_mask_may_leave_it(config):
    truth = np.zeros((180, 280), bool)
    truth[draw.disk((90, 140), 50)] = True
    rgb = np.dstack([np.uint8(230 - 200 * truth)] * 3)
    box_masks, narrow = BoxMasks(config), np.array([[95.0, 40, 185, 140]])

    sure, unsure, repeated = (
        box_masks(rgb, narrow.repeat(len(scores), 0), np.array(scores)).to_dense()
        for scores in ([0.9], [0.1], [0.1, 0.9])
    )

    assert sure[0, :, :95].any() and (sure & truth).sum() / (sure | truth).sum() > 0.9
    assert (sure != unsure).any() and (repeated == sure).all()
