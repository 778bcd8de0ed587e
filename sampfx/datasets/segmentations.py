"""Full segmentations for mmdet: BSDS500, folders of label maps, or joined instance masks."""

import os
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import DATASETS, TRANSFORMS
from mmengine.dataset import BaseDataset

from sampfx.io.annotations import CrowdsAs
from sampfx.io.annotations.segmentations import read_segmented_images


@DATASETS.register_module()
class SegmentationDataset(BaseDataset):
    """Photographs with a label map each, or several. Start its pipeline with `LoadSegmentation`.

    Args:
        ann_file: A folder of label maps or a COCO or LVIS file, as `read_segmented_images` takes.
        data_prefix: `dict(img=FOLDER)`, the photographs. Both are relative to `data_root`.
        crowds_as: What `iscrowd=1` marks in a COCO file: "objects" or "crowds".
    """

    METAINFO = {"classes": ("object",)}

    def __init__(
        self,
        ann_file: str,
        data_prefix: dict | None = None,
        crowds_as: CrowdsAs = None,
        **kwargs: Any,
    ) -> None:
        self.crowds_as = crowds_as
        super().__init__(ann_file=ann_file, data_prefix=data_prefix or {"img": ""}, **kwargs)

    def load_data_list(self) -> list[dict]:
        found = read_segmented_images(self.data_prefix["img"], self.ann_file, self.crowds_as)
        return [
            {"img_id": item.name, "img_path": os.fspath(item.path), "segmented_image": item}
            for item in found
        ]


@TRANSFORMS.register_module()
class LoadSegmentation(BaseTransform):
    """Read `img` (BGR) and `gt_seg_map`: (H, W) int32, by a random annotator, negative if unknown.

    mmdet's geometric transforms move the map along, and `PackDetInputs` hands it to the model as
    `gt_sem_seg.sem_seg`. Give `Pad` the value `dict(seg=-1)`.
    """

    def transform(self, results: dict) -> dict:
        image, segmentations = results["segmented_image"].read()
        results["img"] = np.ascontiguousarray(image[..., ::-1])
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        results["gt_seg_map"] = segmentations[np.random.randint(len(segmentations))]
        return results
