"""Superpixel quality as an mmdet metric."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from sampfx.errors import InputError
from sampfx.evaluation.superpixels import GroundTruth, Quality, average, measure
from sampfx.io.annotations import CrowdsAs
from sampfx.io.annotations.segmentations import read_segmented_images


@METRICS.register_module()
class SuperpixelMetric(BaseMetric):
    """Scores superpixels against true segmentations, by BR, UE, OE, OSQ and AIoU.

    Each data sample must have `pred_superpixels`: one (H, W) label map or L of them, at the
    photograph's size. The results are the means over the maps, such as `BR`, and the values of each
    map, such as `BR@1000`. If an image has several annotators, the worst result counts.

    Args:
        ann_file: A folder of label maps, or a COCO or LVIS file.
        img_folder: The folder of photographs. A sample is identified by its `img_path`.
        counts: The number of superpixels that each map should have, for the results' names. By
            default, the names have the mean number that was found.
        crowds_as: What `iscrowd=1` means in a COCO file: "objects" or "crowds".
    """

    default_prefix = "superpixels"

    def __init__(
        self,
        ann_file: str,
        img_folder: str,
        counts: Sequence[int] | None = None,
        crowds_as: CrowdsAs = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.ann_file = ann_file
        self.counts = counts
        found = read_segmented_images(img_folder, ann_file, crowds_as)
        self.images = {item.path.resolve(): item for item in found}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            item = self.images.get(Path(sample["img_path"]).resolve())
            if item is None:
                raise InputError(f"{self.ann_file}: no ground truth for {sample['img_path']}")
            if "pred_superpixels" not in sample:
                raise InputError("SuperpixelMetric needs a model that predicts pred_superpixels")
            maps = torch.as_tensor(sample["pred_superpixels"]).cpu().numpy()
            maps = maps.reshape(-1, *maps.shape[-2:])
            if self.counts is not None and len(self.counts) != len(maps):
                raise InputError(f"{len(maps)} label maps for the counts {list(self.counts)}")
            truth = GroundTruth(item.segmentations(), item.objects())
            self.results.append([measure(labels, truth) for labels in maps])

    def compute_metrics(self, results: list[list[Quality]]) -> dict[str, float]:
        levels = [average(level) for level in zip(*results, strict=True)]
        scores = average(levels).to_dict()
        counts = self.counts or [round(level.count) for level in levels]
        for count, level in zip(counts, levels, strict=False):
            scores |= {f"{name}@{count}": value for name, value in level.to_dict().items()}
        return scores
