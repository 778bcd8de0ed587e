"""Class-agnostic average recall as an mmdet metric."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from sampfx.errors import InputError
from sampfx.evaluation.classes import category_ids
from sampfx.evaluation.matches import ImageProposals
from sampfx.evaluation.recall import BUDGETS, SIZE_RANGES, SizeRanges
from sampfx.evaluation.scoring import ImageScore, Scorer
from sampfx.io.annotations import AnnotatedImage, AnnotatedObject, CrowdsAs, Id, read_annotations
from sampfx.io.annotations.outlines import to_rle
from sampfx.io.atomic import atomic_file
from sampfx.io.ledger import RESULTS_NAME, SHARDS_FOLDER
from sampfx.io.results.pairing import Pairing
from sampfx.io.results.shards import join_shards, shard_file
from sampfx.io.results.writing import to_records, write_results
from sampfx.ops.superpixels.regions import resize_labels
from sampfx.structures.masks import CompactMasks


@METRICS.register_module()
class ProposalMetric(BaseMetric):
    """The average recall (AR) of any detector's masks and boxes, as `sampfx evaluate` computes it.

    Each image is scored as it arrives, so no masks are kept or sent between ranks. If the samples
    have `pred_superpixels`, the metrics AVGIoU, AIoU and Eff are added. The attribute `figures`
    holds the last evaluation's results for each image.

    Args:
        ann_file: The annotations. Without it, the true objects come from each sample's `instances`,
            which `meta_keys` of `PackDetInputs` must list. Give it if you use mmdet's own data
            sets, because they drop the areas by which objects are sorted into sizes.
        budgets: The numbers of proposals for each image at which AR is computed.
        size_ranges: A dict from a name to the least and the greatest object area, in pixels.
        relative: The size ranges are shares of the image's area instead.
        output_dir: Also write the results to `proposals.json` in this folder. All ranks must see
            it.
        boundaries: Add the outline metrics BR, UE and AVGIoU, for all objects and for each size.
        seen: The names or ids of the categories that the model was trained on, or "voc". This adds
            AR on those categories and on the others. It needs `ann_file`.
        crowds_as: What `iscrowd=1` means in `ann_file`: "objects" or "crowds".
    """

    default_prefix = "proposals"

    def __init__(
        self,
        ann_file: str | None = None,
        budgets: Sequence[int] = BUDGETS,
        size_ranges: SizeRanges = SIZE_RANGES,
        relative: bool = False,
        output_dir: str | None = None,
        boundaries: bool = False,
        seen: Sequence[Id] | str | None = None,
        crowds_as: CrowdsAs = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        annotations = read_annotations(ann_file, crowds_as=crowds_as) if ann_file else None
        if seen is not None and annotations is None:
            raise InputError("ProposalMetric needs an ann_file to know the seen classes")
        ids = category_ids(annotations, seen) if annotations and seen is not None else None
        self.scorer = Scorer(budgets, size_ranges, relative, boundaries, seen=ids)
        self.ann_file = ann_file
        self.output_dir = Path(output_dir) if output_dir else None
        if self.output_dir:
            self.output_dir.mkdir(parents=True, exist_ok=True)
        self.pairing = Pairing(annotations) if annotations else None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            image, predicted = self._truth(sample), sample["pred_instances"]
            scores, masks = _numbers(predicted["scores"]), _masks(predicted.get("masks"), image)
            # Mask-only detectors, such as SOLO, fill `bboxes` with zeros.
            boxes = _numbers(predicted["bboxes"]) if "bboxes" in predicted else None
            if masks is not None and (boxes is None or not boxes.any()):
                boxes = masks.boxes
            proposals = ImageProposals(image, scores, masks, np.asarray(boxes, np.float64))
            maps = torch.as_tensor(sample.get("pred_superpixels", ())).cpu().numpy()
            resized = [resize_labels(labels, (image.height, image.width)) for labels in maps]
            # A new key each time, so that no shard of other weights can pass for this one.
            key = uuid.uuid4().hex
            self.results.append((key, self.scorer.score_image(proposals, resized)))
            if self.output_dir:
                records = to_records(image.id, image.file_name, scores, masks, boxes)
                write_results(shard_file(self.output_dir, key), [records])

    def compute_metrics(self, results: list[tuple[str, ImageScore]]) -> dict[str, float]:
        if self.output_dir:
            _join(self.output_dir, [key for key, _ in results])
        self.figures = self.scorer.figures([score for _, score in results])
        return self.figures.summary()

    def _truth(self, sample: dict) -> AnnotatedImage:
        name = sample.get("file_name") or Path(sample.get("img_path") or "").name
        if self.pairing is not None:
            if (image := self.pairing.find(sample["img_id"], name)) is None:
                self.pairing.check_unlisted(sample["img_id"], name)
                raise InputError(f"{self.ann_file} has no image {sample['img_id']!r}")
            return image if image.height else image.of_size(*sample["ori_shape"][:2])
        if "instances" not in sample:
            raise InputError(
                "ProposalMetric needs an ann_file, or 'instances' in meta_keys of PackDetInputs"
            )
        height, width = sample["ori_shape"][:2]
        objects = [_as_object(instance, height, width) for instance in sample["instances"]]
        return AnnotatedImage(sample["img_id"], name, height, width, objects)


def _join(out: Path, keys: list[str]) -> None:
    shards = [shard_file(out, key) for key in keys]
    with atomic_file(out / RESULTS_NAME) as file:
        join_shards(shards, file)
    for shard in shards:
        shard.unlink()
    with suppress(OSError):  # not empty
        (out / SHARDS_FOLDER).rmdir()


def _as_object(instance: dict, height: int, width: int) -> AnnotatedObject:
    x0, y0, x1, y1 = instance["bbox"]
    outline = instance.get("mask") or [[x0, y0, x1, y0, x1, y1, x0, y1]]
    area = instance.get("area")
    if area is None:
        rle: Any = to_rle(outline, height, width)
        area = CompactMasks.from_rles([rle], height, width).areas[0]
    return AnnotatedObject(outline, (x0, y0, x1, y1), area, bool(instance.get("ignore_flag")))


def _numbers(values: Any) -> np.ndarray:
    return torch.as_tensor(getattr(values, "tensor", values)).detach().cpu().double().numpy()


def _masks(masks: Any, image: AnnotatedImage) -> CompactMasks | None:
    """Take `LazyMasks`, a tensor or RLEs, which are what detectors predict."""
    if masks is None:
        return None
    if not len(masks):
        return CompactMasks.empty(image.height, image.width)
    if isinstance(masks, list):
        return CompactMasks.from_rles(masks, image.height, image.width)
    if isinstance(masks, torch.Tensor):
        return CompactMasks.from_dense(masks.bool().cpu().numpy())
    return masks.compact
