"""mmdet's visualizer, which also draws the truth of our test pipelines."""

import copy
from typing import Any

import numpy as np
from mmdet.registry import VISUALIZERS
from mmdet.structures import DetDataSample
from mmdet.visualization import DetLocalVisualizer
from mmengine.structures import InstanceData, PixelData
from skimage.segmentation import mark_boundaries
from skimage.util import img_as_ubyte

from sampfx.datasets.loading import LoadObjects


@VISUALIZERS.register_module()
class ProposalVisualizer(DetLocalVisualizer):
    """mmdet's visualizer, for test pipelines that do not load the annotations.

    It takes the true objects from a sample's `instances`, as `ProposalMetric` does. A test
    therefore draws annotated masks only for the pictures that it saves.
    """

    @classmethod
    def get_instance(cls, name: str = "visualizer", **kwargs: Any) -> Any:
        # browse_dataset.py gives no name. With one in the config, all the runners of a process
        # would log into the folder of the first.
        return super().get_instance(name, **kwargs)

    def add_datasample(
        self,
        name: str,
        image: np.ndarray,
        data_sample: DetDataSample | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if data_sample is not None and _has_only_annotations(data_sample, image):
            data_sample = copy.deepcopy(data_sample)
            data_sample.gt_instances = _truth(data_sample)
        super().add_datasample(name, image, data_sample, *args, **kwargs)

    def _draw_sem_seg(
        self, image: np.ndarray, sem_seg: PixelData, classes: Any, palette: Any
    ) -> np.ndarray:
        if palette is not None:
            return super()._draw_sem_seg(image, sem_seg, classes, palette)
        # The labels of a `SegmentationDataset` number its segments, and are no classes.
        return img_as_ubyte(mark_boundaries(image, np.asarray(sem_seg.sem_seg[0])))


def _has_only_annotations(sample: DetDataSample, image: np.ndarray) -> bool:
    is_photograph = tuple(sample.get("ori_shape", ()))[:2] == image.shape[:2]
    is_annotated = all("mask" in item for item in sample.get("instances") or [{}])
    return is_photograph and is_annotated and "bboxes" not in sample.get("gt_instances", {})


def _truth(sample: DetDataSample) -> InstanceData:
    objects = [item for item in sample.instances if not item["ignore_flag"]]
    loaded = LoadObjects().transform({"ori_shape": sample.ori_shape[:2], "instances": objects})
    return InstanceData(
        bboxes=loaded["gt_bboxes"].tensor,
        labels=loaded["gt_bboxes_labels"],
        masks=loaded["gt_masks"],
    )
