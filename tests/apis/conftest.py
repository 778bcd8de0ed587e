"""A detector that takes no time and whose right answer is known: it finds red regions."""

import numpy as np
import pytest
from scipy import ndimage

CONFIG = """
default_scope = "mmdet"
model = dict(
    type="RedRegions",
    data_preprocessor=dict(type="DetDataPreprocessor", mean=[0] * 3, std=[1] * 3, bgr_to_rgb=True),
    test_cfg=dict(max_per_img=4, refine=True),
)
pipeline = [
    dict(type="LoadImageFromFile", imdecode_backend="sampfx"),
    dict(type="Resize", scale=(160, 160), keep_ratio=True),
    dict(type="LoadObjects"),
    dict(type="PackDetInputs"),
]
test_dataloader = dict(dataset=dict(type="ProposalDataset", pipeline=pipeline))
"""


@pytest.fixture(scope="session")
def red_regions():
    import torch
    from mmdet.models import BaseDetector
    from mmdet.registry import MODELS
    from mmengine.structures import InstanceData

    from sampfx.datasets.lazy_masks import LazyMasks
    from sampfx.io.stored_types import TYPES
    from sampfx.structures.masks import CompactMasks

    TYPES["RedRegions"] = "test_cfg data_preprocessor"

    @MODELS.register_module()
    class RedRegions(BaseDetector):
        """Each region twice, scored by its redness. Unrefined, a mask is its filled box."""

        extract_feat = loss = _forward = None

        def __init__(self, test_cfg, data_preprocessor):
            super().__init__(data_preprocessor)
            self.test_cfg = test_cfg
            self.threshold = torch.nn.Parameter(torch.rand(1))

        def predict(self, inputs, samples):
            (sample,), red = samples, inputs[0, 0].numpy()
            labels, count = ndimage.label(red > self.threshold.item())
            ids = np.arange(1, count + 1)
            dense = labels == ids[:, None, None]
            if not self.test_cfg.refine:
                dense = dense.any(axis=1, keepdims=True) & dense.any(axis=2, keepdims=True)
            scores = np.outer(ndimage.maximum(red, labels, ids), [1, 0.5]).ravel() / 255
            best = np.argsort(-scores)[: self.test_cfg.max_per_img]
            masks = CompactMasks.from_dense(dense).resize(*sample.ori_shape)[best // 2]
            sample.pred_instances = InstanceData(
                bboxes=torch.tensor(masks.boxes),
                scores=torch.tensor(scores[best]),
                labels=torch.zeros(len(best), dtype=torch.long),
                masks=LazyMasks(masks),
            )
            return samples

    yield RedRegions
    del TYPES["RedRegions"]


@pytest.fixture
def model_files(tmp_path, red_regions):
    """A config and its checkpoint."""
    import torch

    from sampfx.io.weights import save_weights

    (tmp_path / "red.py").write_text(CONFIG)
    save_weights(tmp_path / "red.safetensors", {"threshold": torch.tensor([100.0])})
    return tmp_path / "red.py", tmp_path / "red.safetensors"


@pytest.fixture
def scene():
    """Three red objects, of which the first has a notch, and a blue one."""
    image = np.zeros((60, 80, 3), np.uint8)
    image[10:30, 10:40, 0] = 255
    image[10:20, 10:20, 0] = 0
    image[40:50, 50:70, 0] = 204
    image[40:56, 4:20, 0] = 153
    image[5:25, 55:75, 2] = 255
    return image
