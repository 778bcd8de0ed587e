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
    """Photographs with one or more full segmentations each, to train or test superpixels.

    Start its pipeline with `LoadSegmentation`.

    Args:
        ann_file: A folder of label maps, or a COCO or LVIS file, within `data_root`.
        data_prefix: `dict(img=FOLDER)` names the folder of photographs, within `data_root`.
        crowds_as: What `iscrowd=1` means in a COCO file: "objects" or "crowds".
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
    """Loads a photograph of a `SegmentationDataset`, and one of its label maps at random.

    It adds `img` in BGR order, and `gt_seg_map` as (H, W) int32, with negative labels for unknown
    pixels. mmdet's geometric transforms move the map with the image. `PackDetInputs` hands it to
    the model as `gt_sem_seg.sem_seg`. If you use `Pad`, give it the value `dict(seg=-1)`.
    """

    def transform(self, results: dict) -> dict:
        image, segmentations = results["segmented_image"].read()
        results["img"] = np.ascontiguousarray(image[..., ::-1])
        results["img_shape"] = results["ori_shape"] = image.shape[:2]
        results["gt_seg_map"] = segmentations[np.random.randint(len(segmentations))]
        return results
