import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.model import BaseModel
from mmengine.structures import InstanceData

import sampfx.plugin  # noqa: F401

# Two triangles with one box.
LOWER = np.pad(np.tri(8, dtype=bool), ((0, 2), (0, 12)))
UPPER = np.pad(np.tri(8, dtype=bool).T, ((0, 2), (0, 12)))


class Nothing(BaseModel):
    def forward(self):
        pass


def view(masks, scores, labels, flip=False):
    masks = torch.from_numpy(np.array(masks, bool).reshape(-1, 10, 20))
    boxes = torch.tensor([12, 0, 20, 8.0] if flip else [0, 0, 8, 8.0]).repeat(len(masks), 1)
    meta = {"ori_shape": (10, 20), "flip": flip, "flip_direction": "horizontal"}
    fields = {"scores": torch.tensor(scores), "labels": torch.tensor(labels), "bboxes": boxes}
    found = InstanceData(masks=masks.flip(2) if flip else masks, **fields)
    return DetDataSample(metainfo=meta, pred_instances=found)


@pytest.mark.parametrize(
    ("by_masks", "kept", "scores"),
    [(True, [LOWER, UPPER, LOWER], [0.75, 0.5, 0.125]), (False, [LOWER, LOWER], [0.75, 0.125])],
)
def test_views_are_mirrored_back_and_duplicates_of_one_class_go(by_masks, kept, scores):
    settings = ConfigDict(nms={"type": "nms", "iou_threshold": 0.7}, max_per_img=9)
    settings.by_masks = by_masks
    model = MODELS.build({"type": "DetTTAModel", "tta_cfg": settings, "module": Nothing()})
    views = [
        view([LOWER, LOWER], [0.25, 0.125], [0, 1]),
        view([], [], []),
        view([LOWER, UPPER], [0.75, 0.5], [0, 0], flip=True),
    ]

    merged, empty = model.merge_preds([views, [view([], [], [])] * 2])

    found = merged.pred_instances
    assert found.scores.tolist() == scores and found.bboxes.tolist() == [[0, 0, 8, 8]] * len(kept)
    assert np.array_equal(found.masks.numpy(), kept) and not len(empty.pred_instances)
